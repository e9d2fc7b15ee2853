"""Each error that Redis gives for a while: what is said of it, and that calls go through once it is over."""

import asyncio
import math
import random
from dataclasses import replace

import pytest
from redis.asyncio.connection import DefaultParser

from squad import StoreUnavailableError
from squad.store.address import Address
from squad.store.broker import Waker
from squad.store.conversations import Terms
from squad.store.outages import describe, diagnose
from squad.store.sessions import NewSession
from squad.store.store import Store
from tests.harness import RedisServer, refusals, until
from tests.harness.link import Link
from tests.harness.media import noise
from tests.store.players import SPEC

pytestmark = pytest.mark.anyio

IN_REDIS_6 = "ERR Error running script (call to f_0a1b): @user_script:9: @user_script: 9: "


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def server(tmp_path):
    server = RedisServer(tmp_path, "--appendonly", "no")
    yield server
    server.kill()


@pytest.fixture
async def open_store():
    stores = []

    def open_store(url, patience=math.inf, **changes):
        stores.append(Store(replace(Address.parse(url), **changes), patience))
        return stores[-1]

    yield open_store
    for store in stores:
        await store.close()


def save(store, content="Saved.", path="a.md"):
    return asyncio.create_task(store.conversations.save_handoff(Terms("c"), path, content))


def soon(condition):
    return asyncio.to_thread(until, condition)


@pytest.mark.parametrize("refusal", refusals.REFUSALS)
async def test_a_call_says_what_it_waits_for_and_then_goes_through(server, open_store, refusal, caplog, monkeypatch):
    monkeypatch.setattr("squad.store.connection._UNREMARKABLE_SECONDS", 0)
    store = open_store(server.url)
    await save(store, "Old.")

    with refusal(server):
        saving = save(store)
        await soon(lambda: refusals.REFUSALS[refusal] in caplog.text)
        assert not saving.done()
    server.client.script_flush()
    await saving

    assert await store.conversations.read_handoff("c", "a.md") == "Saved."


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("LOADING Redis is loading the dataset in memory", "loading its data"),
        ("TRYAGAIN Multiple keys request during rehashing of slot", "being reconfigured"),
        ("CLUSTERDOWN The cluster is down", "being reconfigured"),
        ("UNBLOCKED force unblock from blocking operation, instance state changed", "being reconfigured"),
        ("NOSCRIPT No matching script. Please use EVAL.", "forgetting"),
        ("WRONGPASS invalid username-password pair or user is disabled.", "refused the login"),
        ("ERR Protocol error: unauthenticated multibulk length", "refused the login"),
        ("ERR ACL failure in script: No permissions to access a channel", "denies this user"),
        (f"{IN_REDIS_6}-OOM command not allowed when used memory > 'maxmemory'.", "out of memory"),
        (f"{IN_REDIS_6}-READONLY You can't write against a read only replica.", "read-only"),
        (f"{IN_REDIS_6}The user executing the script can't run this command or subcommand", "denies this user"),
        ("WRONGTYPE Operation against a key holding the wrong kind of value", None),
        ("BUSYKEY Target key name already exists.", None),
        ("MOVED 3999 127.0.0.1:6381", None),
        ("ERR unknown command 'OOM'", None),
    ],
)
def test_replies_of_other_versions_and_setups(reply, said):
    error = DefaultParser.parse_error(reply)

    assert bool(diagnose(error)) == bool(said)
    assert (said or "refused a request") in describe(Address.parse("redis://127.0.0.1"), error)


async def test_a_long_request_outlasts_a_new_password(server, open_store, caplog, monkeypatch):
    """Redis has another error for a request of over 16 kB from a client that has not logged in."""
    monkeypatch.setattr("squad.store.connection._UNREMARKABLE_SECONDS", 0)
    store, content = open_store(server.url), random.Random(0).randbytes(30_000).hex()
    await save(store)

    with refusals.locked(server):
        saving = save(store, content)
        await soon(lambda: saving.done() or "refused the login" in caplog.text)
    await saving

    assert await store.conversations.read_handoff("c", "a.md") == content


async def test_a_producer_gives_up_with_the_cause(server, open_store):
    with refusals.unreplicated(server), pytest.raises(StoreUnavailableError, match="too few replicas"):
        await save(open_store(server.url, patience=0.05))


async def test_a_wait_outlasts_a_changed_password(server, open_store, caplog):
    store, checked, is_over = open_store(server.url, patience=0), asyncio.Event(), False

    async def check():
        await store.fleet.state()
        checked.set()
        return is_over or None

    waiting = asyncio.create_task(store.connection.watch("squad:on-test", check, None))
    await checked.wait()
    with refusals.locked(server), pytest.MonkeyPatch.context() as patch:
        patch.setattr("squad.store.connection._POLL_SECONDS", 0.05)
        await soon(lambda: "refused the login" in caplog.text)
    is_over = True

    assert await waiting


async def test_a_refused_wake_up_is_sent_once_redis_takes_it(server, caplog):
    waker = Waker(Address.parse(server.url))

    with refusals.demoted(server):
        await waker.send([{"session": "s", "turn": 1, "lane": "default", "sent": 1, "preset": "p", "label": "l"}])
    assert "Wake-ups are waiting" in caplog.text
    assert "read-only replica" in caplog.text

    assert await soon(lambda: server.client.llen("squad:celery:default")) == 1
    waker.flush()
    waker.close()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["up", "down"])
async def test_a_slow_transfer_is_no_outage_and_others_pass_it(server, open_store, way):
    content = noise(3_000_000)
    await save(open_store(server.url), content)
    with Link(server.port, rate=600_000) as link:
        store = open_store(link.url, patience=0, silence_seconds=2)
        slow = (
            save(store, content) if way == "up" else asyncio.create_task(store.conversations.read_handoff("c", "a.md"))
        )
        await soon(lambda: link.carried > 100_000)

        await save(store, path="small.md")

        assert not slow.done()
        assert await slow in ("a.md", content)
        assert link.carried < 0.7 * len(content)


@pytest.mark.slow
async def test_only_its_own_long_reply_keeps_a_wait_past_its_timeout(server, open_store):
    task = "x" * 1_000_000
    new = NewSession("s", task, "label", "preset", "model", SPEC, [], queue="default")
    await open_store(server.url).sessions.start(new, Terms("c"))
    with Link(server.port) as link:
        store = open_store(link.url)
        await store.sessions.transcript("s")  # Connecting and loading the script are no part of a reply.
        link.rate, link.carried = 80_000, 0
        own = asyncio.create_task(store.connection.watch("a", lambda: store.sessions.transcript("s"), 0))
        await soon(lambda: link.carried > 30_000)

        with pytest.raises(TimeoutError):
            await store.connection.watch("b", asyncio.Event().wait, 0)

        assert not own.done()
        link.rate = math.inf
        assert await own == [{"role": "user", "content": task}]


async def test_a_cancelled_write_is_not_overtaken(server, open_store):
    await save(open_store(server.url))
    with Link(server.port, rate=125_000) as link:
        store = open_store(link.url)
        first = save(store, noise(230_000))  # Nearly the most that goes with its script, and not ahead of it in pieces.
        await soon(lambda: link.carried > 10_000)
        first.cancel()

        await save(store, "Later.")

        await soon(lambda: link.carried > 120_000)
        await store.close()
    assert await open_store(server.url).conversations.read_handoff("c", "a.md") == "Later."


async def test_dead_connections_are_replaced(server, open_store):
    with Link(server.port) as link:
        store, subscriptions = open_store(link.url, silence_seconds=0.2), []
        with store.connection.notifications.listen("squad:on-test", subscriptions.append):
            await save(store)
            await soon(lambda: subscriptions)
            before = len(subscriptions)

            link.forget_connections()

            assert await store.conversations.read_handoff("c", "a.md") == "Saved."
            await soon(lambda: len(subscriptions) > before)
