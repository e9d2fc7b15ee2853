"""Tells a running session what its system prompt could not. It only adds to the transcript, so the cache holds."""

import asyncio
from dataclasses import dataclass

from squad_workers.agent.prompt import SITUATION
from squad_workers.agent.transcript import Call, text_of
from squad_workers.sandbox.workbench import Workbench
from squad_workers.turn.rules import Rule, RuleFiles
from squad_workers.turn.situation import git_state
from squad_workers.turn.store_journal import StoreJournal

_UPDATE = "[From squad] Your surroundings have changed. Go on with the message above.\n\n"


@dataclass(frozen=True)
class Briefing:
    """What has been told is read from the transcript, so another worker can take over."""

    journal: StoreJournal
    bench: Workbench
    system_prompt: str

    async def update(self, facts: str) -> None:
        """At the start of a turn, say so if the date, the system or the sandbox is not what the agent last heard."""
        _, has_situation, told = self.system_prompt.rpartition(SITUATION)
        if not has_situation or self.journal.messages[-1]["role"] != "user":
            return
        for message in self.journal.messages[self.journal.compaction.cut :]:
            if message["role"] == "user" and text_of(message).startswith(_UPDATE):
                told = text_of(message).removeprefix(_UPDATE)
        if not told.startswith(f"{facts}\n"):
            await self.journal.record_note(f"{_UPDATE}{facts}\n{await git_state(self.bench)}")

    async def rules_for(self, call: Call) -> str:
        """To add to the call's result: the rules of the sub-folders that it is the first to touch."""
        if not (paths := RuleFiles.paths_of(call)):
            return ""
        files = RuleFiles(self.bench.root, self.bench.hidden)
        rules = await asyncio.to_thread(files.on_the_way_to, paths, self._is_known)
        for problem in filter(None, (rule.problem for rule in rules)):
            await self.journal.announce("rule_file", problem)
        lead = "\n\n[Follow these rules for the files in their folders.]" if rules else ""
        return "\n\n".join([lead, *(rule.section for rule in rules)])

    def _is_known(self, rule: Rule) -> bool:
        """What a compaction has removed is given again."""
        if f"\n\n{rule.text}\n\n#" in self.system_prompt and not rule.problem:
            return True
        section, shown = rule.section, self.journal.messages[self.journal.compaction.cut :]
        return any(message["role"] == "tool" and section in text_of(message) for message in shown)
