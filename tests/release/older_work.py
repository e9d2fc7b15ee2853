"""A program for the release that wrote format 2. It leaves work under way, and prints what that release says of it."""

import json
import sys
import time

from squad import Squad


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def describe(agent):
    events = [event.model_dump(mode="json") for event in agent.events(follow=False)]
    return agent.get().model_dump(mode="json", exclude={"note"}), agent.transcript(), events


def main(model):
    squad = Squad(conversation="work", model=model)
    isolated = {"preset": "anvil", "isolation": "worktree"}
    long = squad.start("long", label="long", preset="anvil", max_iterations=100)
    editing = squad.start("editing", label="editing", **isolated)
    edited = squad.start("edited", label="edited", **isolated)
    squad.start("asking", label="asking", asks=True)
    squad.start("racing", label="racing", preset="anvil", attempts=2, check="grep fixed c.txt")
    lead = squad.start("lead", label="lead", preset="lead")
    edited.wait(60)
    fork = edited.fork("Go on", label="fork")
    for number in range(5):
        for team in "abc":
            with squad.join(team) as theirs:
                theirs.start(f"queued {team} {number}", queue="backlog")

    def is_held(agent, results):
        return sum(message["role"] == "tool" for message in agent.transcript()) == results

    until(lambda: is_held(long, 40) and is_held(editing, 1) and squad.asks() and fork.get().status == "running")
    until(lambda: sum(report.task == "racing" and bool(report.patch) for report in squad.subagents()) == 2)
    until(lambda: lead.get().status == "waiting")
    until(lambda: any((report.task, report.status) == ("child", "running") for report in squad.subagents()))
    print(json.dumps({report.id: describe(squad.subagent(report.id)) for report in squad.recent(100)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
