"""Finding sessions, and what they cost, from the command line and the client."""

import json
import re

import click
import pytest

from squad.cli.commands.ls import ls
from squad.cli.commands.usage import usage
from squad.cli.tree import Tree
from squad.core.queries import SessionFilters, SessionQuery
from squad.testing import Fault, call
from tests.harness import by_task

PRICED = "openai/gpt-4o-mini"


def test_every_filter_has_a_type_and_a_flag():
    filters = SessionQuery.model_fields.keys() - {"limit", "cursor", "patches"}
    assert SessionFilters.__annotations__.keys() == filters
    assert filters - {parameter.name for parameter in ls.params} == {"conversation"}


def test_a_tree_shows_its_whole_cost_everywhere(hub, model):
    squad = hub.squad(model=PRICED)
    model.script = by_task(parent=[call("start_subagent", task="child"), "Done."], child=["Done."])
    agent = squad.start("parent", preset="lead")
    lead, child = agent.wait(30), squad.subagents()[1]
    total, tree = lead.total_usage, Tree()
    for event in agent.events(descendants=True):
        tree.apply(event)

    assert total == lead.usage + child.usage and child.usage.cost > 0
    assert tree.agents[lead.id].total_usage.tokens == total.tokens
    assert f"total usage   {total.requests} requests" in hub.command("get", lead.id).stdout
    assert re.search(rf"{lead.id} .* \${total.cost:.4f} ", hub.command("ls", "--tree", lead.id, "--roots").stdout)
    assert squad.tools().call("get_subagent", {"sessionId": lead.id})["totalUsage"]["tokens"] == total.tokens


def test_ls_filters_across_conversations_and_says_how_to_go_on(hub, squad, model):
    model.script = by_task(good=["Done."], bad=[Fault(402, "No credit")])
    mark = {"run": squad.conversation}
    with hub.squad() as other:
        jobs = [(squad, "bad"), (squad, "good"), (other, "bad"), (other, "bad")]
        ids = [client.start(task, metadata=mark).wait(30).id for client, task in jobs]
    flags = ["ls", "--json", "--metadata", json.dumps(mark), "--status", "failed", "--settled", "--since", "1h", "-n2"]

    first = hub.command(*flags)
    second = hub.command(*flags, *first.stderr.split()[-2:])

    assert [[each["id"] for each in json.loads(page.stdout)] for page in (first, second)] == [ids[2:], ids[:1]]
    assert second.stderr == ""
    assert hub.command("ls", ids[0], "--unsettled").stderr == "No session passes these filters.\n"
    assert [report.id for report in squad.sessions(metadata=mark, status="completed").reports] == [ids[1]]


def test_usage_splits_a_session_between_its_models_and_admits_unknown_prices(hub, squad, model):
    unpriced = f"openai/{squad.conversation}"
    steps = iter([call("list_handoffs"), Fault(402, "No credit"), "Done."])
    model.script = lambda request: next(steps)

    def priced_requests():
        return sum(row.usage.requests for row in squad.usage("model") if row.group == PRICED)

    before = priced_requests()
    squad.start("Go", model=PRICED, fallbacks=[unpriced]).wait(30)

    assert priced_requests() == before + 1
    table = hub.command("usage", "--by", "model", "--since", "2d").stdout
    assert re.search(rf"(?m)^{unpriced} +1 .* unknown$", table)
    assert re.search(r"(?m)^total .* \$[\d.]+ \+ \d+ unpriced calls?$", table)
    assert json.loads(hub.command("usage", "--json").stdout) == [row.model_dump(mode="json") for row in squad.usage()]


@pytest.mark.parametrize(
    ("command", "text"), [(ls, "yesterday"), (ls, "9" * 30 + "d"), (usage, "2h"), (usage, "2026-01-31T09:30")]
)
def test_a_time_that_cannot_be_honoured_is_refused(command, text):
    with pytest.raises(click.BadParameter, match="Write 2026-01-31"):
        command.make_context("command", ["--since", text])
