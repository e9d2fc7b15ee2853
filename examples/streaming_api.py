"""A web service that starts subagents and streams their events. It has no login, so keep it on loopback.

pip install fastapi uvicorn && uvicorn streaming_api:app
curl localhost:8000/tasks --json '{"task": "Explain this repo"}'
curl -N localhost:8000/tasks/ID/events
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, Depends, FastAPI, Header, Request
from fastapi.responses import JSONResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from squad import AsyncSquad, Event, InvalidInputError, NotFoundError

squad = AsyncSquad()


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with squad:
        yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(InvalidInputError)
async def refuse(request: Request, error: InvalidInputError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 404 if isinstance(error, NotFoundError) else 422)


@app.post("/tasks", status_code=202)
async def start(task: Annotated[str, Body(embed=True)]) -> dict[str, str]:
    agent = await squad.start(task, stream=True, notify_parent=False)
    return {"id": agent.id}


async def unseen_events(id: str, last_event_id: Annotated[str | None, Header()] = None) -> AsyncIterator[Event]:
    """A dependency, so that a wrong id is refused before the stream begins."""
    agent = await squad.subagent(id)
    return agent.events(after=last_event_id, text=True)


@app.get("/tasks/{id}/events", response_class=EventSourceResponse)
async def stream(events: Annotated[AsyncIterator[Event], Depends(unseen_events)]) -> AsyncIterator[ServerSentEvent]:
    """A reader that drops out loses nothing: the agent goes on, and any replica can serve the rest."""
    async for event in events:
        yield ServerSentEvent(data=event, event=event.type, id=event.id)
    # A browser's EventSource reconnects for ever, unless the page closes it on this.
    yield ServerSentEvent(data={}, event="end")
