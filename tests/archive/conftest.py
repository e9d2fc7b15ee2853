import asyncio
import json
import re

import pytest

from squad.archive import open_archive
from squad.store.address import Address
from squad.store.archive_chores import Chores
from squad.store.store import Store
from tests.harness import until

# A full Redis allows a script that begins by removing something.
_MAKE_DUE = "redis.call('ZREM', KEYS[1], ARGV[1]); redis.call('ZADD', KEYS[1], 1, ARGV[2])"


class Archivist:
    """Does a worker's chores when a test says so, and none in between."""

    def __init__(self, fleet, archive, run):
        self.client, self.archive, self.run = fleet.redis.client, archive, run
        self.store = Store(Address.parse(fleet.redis.url), patience=5, archive=archive)
        self.chores = Chores(self.store.connection, archive, after_seconds=0.001, claim_seconds=600)

    def take(self):
        """As if every wait and every claim had run out."""
        self.run(self.chores.check())
        for chore in self.client.zrange("squad:chores", 0, -1):
            due = re.sub(rb"^(purge \S+) \d+", rb"\1 0", chore)
            self.client.eval(_MAKE_DUE, 1, "squad:chores", chore, due)
        for conversation in self.client.scan_iter("squad:conversation:*"):
            self.client.hdel(conversation, "blobs_stay_until")
        return self.run(self.chores.take(100))[0]

    def do_chores(self):
        for chore in self.take():
            self.run(self.chores.do(chore))

    def archive_all(self):
        def is_done():
            self.do_chores()
            sessions = self.client.zrange("squad:recent", 0, -1)
            return all(self.has(id.decode()) for id in sessions) and not self.client.exists("squad:chores")

        until(is_done, timeout=90)

    def has(self, session):
        return self.client.hexists(f"squad:session:{session}", "archived")

    def steers(self, squad):
        """Without acknowledging them."""
        steers, others = self.run(self.store.mailboxes.peek(f"conversation:{squad.conversation}", 100))
        assert steers and not others
        return [(steer.text, steer.report) for steer in steers]

    def objects(self):
        return sorted(name for name in self.run(self.archive.names("")) if not name.startswith("squad-"))


@pytest.fixture
def archivist_of(fleet, monkeypatch):
    """Given the archive's settings, which this test's clients then have too. The fleet's workers have none."""
    with asyncio.Runner() as runner:
        made = []

        def make(**settings):
            for name, value in settings.items():
                monkeypatch.setenv(name, value)
            options = json.loads(settings.get("SQUAD_ARCHIVE_OPTIONS", "{}"))
            archive = open_archive(settings["SQUAD_ARCHIVE_URL"], options)
            made.append(Archivist(fleet, archive, runner.get_loop().run_until_complete))
            return made[-1]

        yield make
        for archivist in made:
            runner.run(archivist.store.close())


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "the archive"


@pytest.fixture
def archivist(archivist_of, folder):
    return archivist_of(SQUAD_ARCHIVE_URL=folder.as_uri())
