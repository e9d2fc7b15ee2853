"""What happens in a session: its events, its transcript and the files in that."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from squad.events import Event
from squad.servers.http.routes.common import Shared, new_router, server_sent
from squad.store.transcripts import TranscriptPage

_EVENT_ID = r"^[0-9]{1,12}(\.5)?$"
_BYTES = "application/octet-stream"

router = new_router("history")


async def _existing(shared: Shared, id: str) -> str:
    """A dependency, so that an unknown session is refused before the stream begins."""
    return (await shared.subagent(id).get()).id


@router.get("/sessions/{id}/events", response_class=EventSourceResponse)
async def events(
    shared: Shared,
    session: Annotated[str, Depends(_existing)],
    after: Annotated[str | None, Query(pattern=_EVENT_ID, description="The id of the last event seen.")] = None,
    last_seen: Annotated[str | None, Header(alias="Last-Event-ID", pattern=_EVENT_ID)] = None,
    descendants: bool = False,
    follow: Annotated[bool, Query(description="Go on with live events until the session settles.")] = True,
    text: Annotated[bool, Query(description="Include the replies' text as it is written.")] = False,
) -> AsyncIterator[ServerSentEvent]:
    """Send each event as JSON. `Last-Event-ID` counts for more than `after`."""
    found = shared.subagent(session).events(after=last_seen or after, descendants=descendants, follow=follow, text=text)
    async for event in server_sent(found, lambda event: event.id):
        yield event


@router.get("/activity")
async def activity(shared: Shared, session: Annotated[list[str], Query(max_length=200)]) -> dict[str, Event]:
    """The latest event of each session, other than text. One that is unknown or long silent is left out."""
    return await shared.activity(session)


@router.get("/sessions/{id}/transcript")
async def transcript(
    shared: Shared,
    id: str,
    offset: Annotated[int, Query(ge=-(10**9), le=10**9, description="If negative, it counts from the end.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 1000,
) -> TranscriptPage:
    """A page of the messages. A large one ends early, so read on until you have reached `total`."""
    return await shared.transcript(id, offset, limit)


@router.get("/sessions/{id}/files/{digest}", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
async def attached_file(shared: Shared, id: str, digest: Annotated[str, Path(pattern="^[0-9a-f]{32}$")]) -> Response:
    """The content of a file that the transcript names."""
    return Response(await shared.attachment(id, digest), 200, {"Content-Disposition": "attachment"}, _BYTES)
