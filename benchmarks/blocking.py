"""The slowest single command, by Redis's SLOWLOG, of each operation at the limits of its size.

It plays producers and workers on the store itself, so that nothing else runs while Redis is timed.
"""

import asyncio
import base64
import json
import os
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks.results import require, show
from squad.archive import open_archive
from squad.core import limits
from squad.core.attachments import Attached
from squad.core.blobs import Blob
from squad.core.queries import SessionQuery
from squad.core.reports import Budget, Usage
from squad.store.address import Address
from squad.store.archive_chores import Chores
from squad.store.asks import NewAsk
from squad.store.conversations import Terms
from squad.store.fleet import WorkerInfo
from squad.store.listing import fingerprint
from squad.store.scripts import script
from squad.store.sessions import NewSession
from squad.store.store import Store
from squad.store.turns import Checkpoint, new_lease
from tests.harness import RedisServer
from tests.store.players import SPEC

MOST_MS = 20
_ANSWER_BYTES = 512 * 1024
"""About 128,000 tokens, which is the most that a model writes in one reply."""
_FILES = json.dumps({"tree": "0" * 40})


def run(quick):
    with tempfile.TemporaryDirectory() as folder:
        redis = RedisServer(Path(folder), "--slowlog-log-slower-than", "100", "--slowlog-max-len", "100000")
        try:
            asyncio.run(_measure(redis, open_archive(Path(folder, "archive").as_uri(), {}), 100 if quick else 1))
        finally:
            redis.kill()


async def _measure(redis, archive, divisor):
    store = Store(Address.parse(redis.url), patience=30, archive=archive)
    chores = Chores(store.connection, archive, after_seconds=0.001, claim_seconds=600)
    try:
        await chores.check()
        sizes = (_handoffs, _files, _patches, _texts, _backlogs, _trees, _long_answers)
        for operations in (*sizes, _edits, _many_sessions, _fleet):
            await operations(_Stage(store, chores, redis.client, divisor, Terms(operations.__name__.strip("_"))))
    finally:
        await store.close()


class _Stage:
    def __init__(self, store, chores, client, divisor, terms):
        self.store, self.chores, self.client, self.divisor, self.terms = store, chores, client, divisor, terms

    @contextmanager
    def timing(self, what):
        self.client.slowlog_reset()
        yield
        log = [entry for entry in self.client.slowlog_get(-1) if not entry["command"].startswith(b"SLOWLOG")]
        slowest = max(log, key=lambda entry: entry["duration"], default={"duration": 0, "command": b""})
        show(what, slowest["duration"] / 1000, "ms", under=MOST_MS, detail=_named(slowest["command"]))

    def noise(self, size):
        return os.urandom(size // self.divisor)

    def text(self, size):
        """It hardly compresses, and has quotes, line ends and accents, which cost more in JSON."""
        lines = base64.encodebytes(self.noise(size)).replace(b"\n", '"é"\n'.encode())
        return lines[: size // self.divisor].decode(errors="ignore")

    async def start(self, task="Go", *, parent=None, **fields):
        id = os.urandom(8).hex()
        new = NewSession(id, task, id, "preset", "model", SPEC, [], queue=id)
        await self.store.sessions.start(replace(new, **fields), self.terms, actor=parent and parent | {"position": 1})
        return id

    async def claim(self, id):
        """Each session has a queue of its own, so that this is the one that is taken."""
        lease = new_lease(id, "task")
        claim = await self.store.turns.claim(lease, worker="worker", lease_seconds=600, lane=id, sent=0)
        require(claim, "a session could not be claimed.")
        return lease

    async def say(self, lease, text, position=1, **how):
        message = {"role": "assistant", "content": text}
        await self.store.turns.record(lease, position, [message], text=text, usage=Usage(requests=1), **how)

    async def archive(self, what):
        """Its sessions must have settled."""
        ids = [id.decode() for id in self.client.lrange(f"squad:members:{self.terms.id}", 0, -1)]
        with self.timing(f"archive {what}, and bring it all back"):
            while not all(self.client.hexists(f"squad:session:{id}", "archived") for id in ids):
                for chore in (await self.chores.take(10))[0]:
                    await self.chores.do(chore)
            for id in ids:
                await self.store.sessions.transcript(id)

    async def delete(self, what):
        with self.timing(f"delete {what}"):
            await self.store.conversations.delete(self.terms.id)


def _named(command):
    words = command.split()
    for path in Path(__file__).parents[1].glob("squad/store/lua/*.lua"):
        if script(path.stem).sha.encode() in words[:2]:
            return f"({path.name})"
    return f"({words[0].decode()})" if words else ""


async def _handoffs(stage):
    conversations, content = stage.store.conversations, stage.text(limits.HANDOFF_BYTES)
    with stage.timing("save, replace and read 8 MiB handoffs"):
        for path in "aabcdefgh":
            await conversations.save_handoff(stage.terms, path, content)
        require(await conversations.read_handoff(stage.terms.id, "a") == content, "the handoff changed.")
    paths = [f"{number:0{limits.HANDOFF_PATH_CHARACTERS}}" for number in range(100_000 // stage.divisor)]
    for first in range(0, len(paths), 100):
        await asyncio.gather(
            *(conversations.save_handoff(stage.terms, path, "A") for path in paths[first : first + 100])
        )
    with stage.timing(f"list {len(paths):,} more"):
        require(await conversations.handoffs(stage.terms.id) == [*paths, *"abcdefgh"], "handoffs are missing.")
    await stage.delete("them")


async def _files(stage):
    snapshot = Blob(stage.noise(limits.SNAPSHOT_BYTES), "snapshot")
    with stage.timing("start with a 100 MiB snapshot, and read it"):
        id = await stage.start(blobs=[snapshot])
        require(await stage.store.conversations.blob(stage.terms.id, "snapshot") == snapshot.data, "it changed.")
    size = limits.ATTACHED_BYTES // limits.ATTACHED_FILES
    files = [
        Attached("a.png", "image/png", stage.noise(size), pages=0, tokens=1, about="")
        for _ in range(limits.ATTACHED_FILES)
    ]
    with stage.timing("a message with 20 files of 12 MiB in all"):
        await stage.store.sessions.message(id, "Look", attached=files)
    await stage.store.sessions.cancel(id)
    await stage.delete("them")


async def _patches(stage):
    store, patch = stage.store, stage.text(limits.CHANGES_BYTES - 1000)
    lease = await stage.claim(await stage.start(files=_FILES))
    writer = store.workspaces.patch_writer(stage.terms.id, "")
    with stage.timing("a step with a 16 MiB patch and layer, and five small ones"):
        for step in range(1, 7):
            patch += f"+{step}\n"
            revision = await writer.revise(patch.encode())
            layer = Blob(stage.noise(limits.CHANGES_BYTES if step == 1 else 1000))
            await stage.say(lease, "Done", step, files=Checkpoint("1" * 40, layer, revision, ""), answered=step == 6)
            writer.saved(revision)
    with stage.timing("its report, its steer and a listing"):
        (steer,) = await store.mailboxes.receive(stage.terms.mailbox, 1, 0)
        (listed,) = await store.sessions.of_conversation(stage.terms.id, patches=True)
        report = await store.sessions.get(lease["session"])
        require(report.patch == steer.report.patch == listed.patch == patch, "the patch changed.")
    await stage.archive("it")
    await stage.delete("it")


async def _texts(stage):
    store, task, answer = stage.store, stage.text(limits.TEXT_BYTES), stage.text(_ANSWER_BYTES)
    metadata = json.dumps({"about": stage.text(limits.METADATA_BYTES // 2)})
    with stage.timing("start 20 sessions with 1 MiB tasks"):
        ids = [await stage.start(task, metadata=metadata) for _ in range(20)]
    with stage.timing("claim them, and answer with 512 KiB each"):
        for id in ids:
            await stage.say(await stage.claim(id), answer, answered=True)
    with stage.timing("list them, and search their tasks"):
        reports = await store.sessions.of_conversation(stage.terms.id)
        require({(report.task, report.text) for report in reports} == {(task, answer)}, "a text changed.")
        await store.sessions.find(SessionQuery(search="absent"))
    with stage.timing("read, lend and acknowledge their steers"):
        steers, _ = await store.mailboxes.peek(stage.terms.mailbox, 100)
        require(len(steers) == len(ids), "steers are missing.")
        await store.mailboxes.lend(stage.terms.mailbox, "wait", 50, 60)
        await store.mailboxes.acknowledge([steer.id for steer in steers])
    with stage.timing("20 messages of 1 MiB to one session, and cancel it"):
        for _ in range(20):
            await store.sessions.message(ids[0], task)
        await store.sessions.cancel(ids[0])
    await stage.archive("them")
    await stage.delete("them")


async def _backlogs(stage):
    store, text = stage.store, stage.text(limits.TEXT_BYTES)
    failure = {"command": "test", "passed": False, "exit_status": 127, "output": "", "could_start": False}

    async def pile_up(id):
        for _ in range(50):
            await store.sessions.message(id, text)

    for kind, fields in {
        "a session": {},
        "attempts": {"attempts": ["model"] * 2, "at_once": 1, "files": _FILES},
    }.items():
        with stage.timing(f"50 messages of 1 MiB to {kind} during a check or a stop"):
            await stage.say(
                lease := await stage.claim(id := await stage.start(**fields)), "Done", answered=True, has_check=True
            )
            await pile_up(id)
            await store.turns.checked(lease, failure, most_failures=1, preview="", feedback="", error="It failed.")
            await store.sessions.cancel(id)
            for is_cancelled_again in (False, True):
                lease = await stage.claim(id := await stage.start(**fields))
                await store.sessions.cancel(id)
                await pile_up(id)
                if is_cancelled_again:
                    await store.sessions.cancel(id)
                await store.turns.release(lease)
                await store.sessions.cancel(id)
    await stage.archive("them")
    await stage.delete("them")


async def _trees(stage):
    store, words = stage.store, stage.text(4 * limits.STEER_CHARACTERS)
    question = NewAsk("request", "question", "ask_user", {"question": words[:2000]}, words[:2000])
    root = await stage.claim(await stage.start())
    for _ in range(limits.DELEGATED_SESSIONS):
        child = await stage.claim(await stage.start(parent=root))
        await stage.say(child, words)
        await store.asks.park(child | {"position": 2}, question, 600)
    await stage.say(root, "Waiting", answered=True)
    with stage.timing("the report and asks of a tree of 100 that all ask"):
        report = await store.sessions.get(root["session"])
        require(len(report.asks) == len(await store.asks.open(stage.terms.id)) == 100, "asks are missing.")
    with stage.timing("cancel that tree, whose last words are 64 kB each"):
        await store.sessions.cancel(root["session"])
        require((await store.sessions.wait(root["session"], 10)).status == "cancelled", "it was not cancelled.")
    with stage.timing("20 attempts at a 1 MiB task: start, claim, message and cancel"):
        id = await stage.start(stage.text(limits.TEXT_BYTES), attempts=["model"] * limits.ATTEMPTS, files=_FILES)
        leases = [await stage.claim(id) for _ in range(limits.ATTEMPTS)]
        await store.sessions.message(id, stage.text(limits.TEXT_BYTES))
        await store.sessions.cancel(id)
        for lease in leases:
            await store.turns.release(lease)
    await stage.archive("them")
    await stage.delete("them")


async def _long_answers(stage):
    store, task, answer = stage.store, stage.text(limits.TEXT_BYTES), stage.text(_ANSWER_BYTES)
    root = await stage.claim(id := await stage.start())
    with stage.timing("100 subagents answer tasks of 1 MiB with 512 KiB each"):
        for _ in range(limits.DELEGATED_SESSIONS):
            await stage.say(await stage.claim(await stage.start(task, parent=root)), answer, answered=True)
    with stage.timing("list that tree, follow it, and move it to another queue"):
        await store.sessions.find(SessionQuery(tree=id))
        await store.connection.run("want_text", session=id, descendants=True)
        await store.edits.read(id)
        await store.sessions.message(id, "Move", queue="other")
    with stage.timing("its lead hears them all"):
        await stage.say(root, "Thanks")
    await store.sessions.cancel(id)
    await store.turns.release(root)
    id = await stage.start(attempts=["model"] * limits.ATTEMPTS, files=_FILES)
    with stage.timing("20 attempts fail with 512 KiB of last words each"):
        for _ in range(limits.ATTEMPTS):
            await stage.say(await stage.claim(id), answer, failure={"reason": "error", "error": "No."})
    await stage.archive("them")
    await stage.delete("them")


async def _edits(stage):
    note, root = stage.store.edits.note, await stage.claim(await stage.start())
    leases = [await stage.claim(await stage.start(parent=root)) for _ in range(limits.DELEGATED_SESSIONS)]
    steps = max(limits.MODEL_CALLS_PER_TURN // stage.divisor, 2)

    async def edit(step, together):
        for lease in together:
            await note(lease, "open", id=str(step), root="/project", path="'src/module.py'", is_background=False)
            await note(lease, "before", tree=f"{step:040}")
        for lease in together:
            await note(lease, "after", Blob(os.urandom(100)), tree=f"{step + 1:040}", paths=["'src/module.py'"])

    with stage.timing("100 subagents edit one directory at the same moment"):
        await edit(0, leases)
    for step in range(1, steps):
        for lease in leases:
            await edit(step, [lease])
    with stage.timing(f"read their {steps} edits each, to undo them"):
        found = await stage.store.edits.read(root["session"])
        require(len(found.edits) == steps * len(leases), "edits are missing.")
    with stage.timing("forget those edits"):
        await stage.store.edits.forget(found.edits)


async def _many_sessions(stage):
    store, count = stage.store, 5000 // stage.divisor
    metadata = json.dumps({f"key {number}": number for number in range(32)})
    ids = []
    with stage.timing(f"queue {count:,} sessions with 32 entries of metadata"):
        for _ in range(count // 50):
            ids += await asyncio.gather(*(stage.start(queue="batch", metadata=metadata) for _ in range(50)))
    with stage.timing("list them"):
        require(len(await store.sessions.of_conversation(stage.terms.id)) == count, "sessions are missing.")
    widest = fingerprint({str(number): 0 for number in range(limits.METADATA_BYTES // 9)})
    stage.client.zadd("squad:fingerprints", {f"{number:028}0{widest}": 0 for number in range(count // 10)})
    stage.client.zadd("squad:index:label:other", {f"{number:028}1": 0 for number in range(count // 10)})
    with stage.timing(f"filter {count // 10} archived ones with the most entries of metadata"):
        await store.sessions.find(SessionQuery(metadata={"absent": 1}))
        await store.sessions.find(SessionQuery(metadata={"0": 0}, label="other"))
    for first in range(0, count, 50):
        await asyncio.gather(*map(store.sessions.cancel, ids[first : first + 50]))
    with stage.timing("give their conversation a budget"):
        await store.conversations.save_handoff(replace(stage.terms, budget=Budget(requests=1)), "a", "a")
    await stage.delete("them")


async def _fleet(stage):
    store, queued, running = stage.store, 20_000 // stage.divisor, 1000 // stage.divisor
    ids = []
    while len(ids) < queued + running:
        ids += await asyncio.gather(*(stage.start(queue="fleet") for _ in range(10)))
    leases = [await stage.claim("fleet") for _ in range(running)]
    worker = WorkerInfo(id="worker", version="0", queues=("fleet",), routes=())
    with stage.timing(f"Flower looks at {queued:,} queued and {running:,} running sessions"):
        require((await store.fleet.survey(dict.fromkeys(ids, "queued 1"))).found, "none is running.")
        await store.fleet.survey({})
    with stage.timing(f"a worker renews {running:,} leases"):
        require(not (await store.fleet.heartbeat(worker, leases, 0)).lost, "leases were lost.")
    with stage.timing("it dies, and the sweeper recovers its turns"):
        while (await store.fleet.sweep(600)).more:
            pass
