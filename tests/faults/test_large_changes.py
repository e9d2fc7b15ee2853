"""Changes that are stored in pieces and as deltas, through a kill, a fork, an undo and an expiry."""

from squad.testing import call
from tests.harness import until
from tests.harness.media import noise
from tests.harness.repos import make_repo
from tests.store.test_retention import leftovers


def test_a_kill_between_pieces_loses_nothing_and_leaves_nothing(fleet):
    repo, client = make_repo(fleet.workspace, {"a.txt": "zero\n"}), fleet.redis.client
    contents = {"large.txt": noise(1_500_000) + "\r\n", "a.txt": "one\n"}
    large, small = (call("write_file", path=path, content=text) for path, text in contents.items())
    fleet.model.script = [large, large, small, "Done."]
    squad = fleet.squad()
    original = squad.start("Go", preset="anvil", isolation="worktree")

    fleet.worker(dies_after_a_write="put_piece", SQUAD_LEASE_SECONDS="600").wait()
    fleet.end_leases()
    orphans = client.zrange("squad:uploads", 0, -1)
    assert (bool(orphans), original.get().patch) == (True, "")
    fleet.worker(SQUAD_HOME=str(fleet.folder / "elsewhere"))

    patch = original.wait(60).patch
    assert [request.step for request in fleet.model.requests] == [0, 1, 2, 3]
    interrupted, repeated, _ = fleet.model.requests[-1].results
    assert ("outcome is unknown" in interrupted, repeated.startswith("Created")) == (True, True)
    assert (f"+{contents['large.txt']}" in patch, "+one\n" in patch) == (True, True)
    client.zadd("squad:uploads", dict.fromkeys(orphans, 0))
    until(lambda: not client.exists("squad:uploads", *(b"squad:pieces:" + orphan for orphan in orphans)))

    fleet.model.script = [None, None, call("write_file", path="a.txt", content="two\n"), "Done."]
    fork = original.fork(step=2)
    forks_patch = fork.wait(60).patch
    assert (f"+{contents['large.txt']}" in forks_patch, "+two\n" in forks_patch) == (True, True)
    assert [steer.report.patch for steer in squad.steers(30)] == [patch, forks_patch]
    fork.apply()
    assert [(repo / path).read_bytes() for path in contents] == [contents["large.txt"].encode(), b"two\n"]
    assert (sorted(fork.undo()), original.diff()) == (sorted(contents), patch)

    client.zadd("squad:expiry", {squad.conversation: 0})
    until(lambda: not leftovers(fleet))
