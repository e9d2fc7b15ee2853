"""Decides which tool calls wait for a person, and what becomes of them once that person has answered."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from squad.config.fetch_rules import Host
from squad.config.worker_settings import WorkerSettings
from squad.core.tool import ToolError, ToolResult
from squad.store.asks import Answer, Asks, NewAsk
from squad.store.codec import ClaimedSession
from squad.store.turns import Actor
from squad.tools.ask import Question, ask_user
from squad_workers.agent.approver import Cleared
from squad_workers.agent.toolbox import Toolbox
from squad_workers.agent.transcript import Call
from squad_workers.sandbox.workbench import Workbench, unconfined
from squad_workers.tools.commands import RunArguments, run_command
from squad_workers.turn.store_journal import StoreJournal

_GO_WITHOUT = "Do not try to get the same effect another way. Go on without it, or say in your answer what you need."


class AskedError(Exception):
    """The turn must wait for a person."""

    def __init__(self, actor: Actor, ask: NewAsk) -> None:
        super().__init__(ask.kind)
        self.actor, self.ask = actor, ask


@dataclass(frozen=True)
class Approvals:
    asks: Asks
    settings: WorkerSettings
    session: ClaimedSession
    journal: StoreJournal
    toolbox: Toolbox
    bench: Workbench
    guarded: Collection[str]
    """The tools whose every call needs approval."""

    def watches(self, call: Call) -> bool:
        return call.name in self.guarded or call.name == ask_user.name

    async def decide(self, call: Call) -> Cleared | ToolResult | None:
        actor = self.journal.actor
        # An answer holds even on a worker whose own settings would not have asked.
        was_asked = self.session.answer.get("position") == actor["position"]
        may_ask = was_asked or self.watches(call) or call.name == run_command.name
        if not may_ask or call.name not in self.toolbox.names:
            return None
        try:
            arguments = await self.toolbox.checked(call)
            wider = self._widened(arguments) if isinstance(arguments, RunArguments) else None
        except ToolError as error:
            return ToolResult.failure(str(error))
        if not (wider or was_asked or self.watches(call)):
            return None
        ask = self._ask(call.name, arguments)
        if not self.session.spec.run.asks:
            return ToolResult.failure(
                f"this call did not run. It needs a person's approval ({ask.text.rstrip('.')}), and the session was "
                f"started without `asks`, so nobody can give it. {_GO_WITHOUT}"
            )
        # Only an approval depends on what the call would come to on this worker.
        is_closed = was_asked and self.session.answer["outcome"] != "approved"
        answer = await self.asks.answer_to(actor, self.session.answer["request"] if is_closed else ask.request)
        if answer is None:
            raise AskedError(actor, ask)
        if answer.outcome == "answered":
            return Cleared(answer.text, at_most_once=False)
        return Cleared(wider) if answer.outcome == "approved" else _refusal(ask, answer)

    def _ask(self, tool: str, arguments: BaseModel) -> NewAsk:
        shown = arguments.model_dump(mode="json", by_alias=True, exclude_unset=True)
        directory = None if self.session.files is not None else self.session.spec.cwd
        meant: object = shown
        text = f"Call {tool}."
        if isinstance(arguments, RunArguments):
            # However the model words its reason. A yes to the sandbox is none to a worker that lacks it.
            is_confined = self.bench.confine is not unconfined and not arguments.unsandboxed
            meant = [arguments.model_dump(exclude={"reason"}), is_confined]
            text = f"Run a command {self._place(arguments)}."
        terms = [tool, self.session.spec.cwd, directory, meant]
        request = hashlib.sha256(json.dumps(terms, sort_keys=True).encode()).hexdigest()
        if isinstance(arguments, Question):
            return NewAsk(request, "question", tool, shown, arguments.question, tuple(arguments.options), directory)
        return NewAsk(request, "approval", tool, shown, text, directory=directory)

    def _place(self, arguments: RunArguments) -> str:
        if self.bench.confine is unconfined:
            return "on a worker that has no sandbox"
        if arguments.unsandboxed:
            return "outside the sandbox, with the network and all that the worker's user can reach"
        # Also those that this worker allows anyway, since the one that runs the command may not.
        hosts = ", ".join(dict.fromkeys(host.lower() for host in arguments.hosts))
        return f"in the sandbox, and let it reach {hosts}" if hosts else "in the sandbox"

    def _widened(self, arguments: RunArguments) -> Workbench | None:
        """The workbench that the command asks for, unless the usual one will do."""
        bench, settings, lineage = self.bench, self.settings, self.session.spec.lineage
        if bench.confine is unconfined:
            return None
        if arguments.unsandboxed:
            by_operator = "unsandboxed" in settings.sandbox_forbid or settings.sandbox == "required"
            _check_allowed("leave the sandbox", by_operator, lineage.sandbox_required or not lineage.network)
            return replace(bench, confine=unconfined, backend=None, loopback=None, proxy_rules=None)
        if hosts := self._not_yet_allowed(arguments.hosts):
            _check_allowed("reach more hosts", "hosts" in settings.sandbox_forbid, not lineage.network)
            return replace(bench, approved_hosts=hosts)
        return None

    def _not_yet_allowed(self, hosts: Sequence[str]) -> tuple[str, ...]:
        if self.settings.sandbox_network and self.session.spec.lineage.network:
            return ()
        listed = self.bench.proxy_rules.hosts if self.bench.proxy_rules else ()
        new = (host.lower() for host in hosts if not any(each.covers(*Host.parse(host)) for each in listed))
        return tuple(dict.fromkeys(new))


def _check_allowed(wish: str, operator_forbids: bool, preset_forbids: bool) -> None:
    if operator_forbids or preset_forbids:
        who = "The worker's operator" if operator_forbids else "This session's preset, or an ancestor's,"
        raise ToolError(f"this call did not run. {who} lets no command {wish}, even with approval. {_GO_WITHOUT}")


def _refusal(ask: NewAsk, answer: Answer) -> ToolResult:
    reason = f" Their reason: {answer.text}" if answer.text else ""
    if ask.kind == "question":
        what = "nobody answered in time" if answer.outcome == "expired" else "the person declined to answer"
        return ToolResult.failure(f"{what}. Use your judgement, and say what you assumed.{reason}")
    what = "Nobody approved it in time" if answer.outcome == "expired" else "The person denied it"
    return ToolResult.failure(f"this call did not run. {what}. {_GO_WITHOUT}{reason}")
