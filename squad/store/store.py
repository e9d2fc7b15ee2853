"""All of the store's operations, over one connection."""

from collections.abc import Callable

from squad.archive import Archive
from squad.store.address import Address
from squad.store.admission import Admission
from squad.store.archive_reader import ArchiveReader
from squad.store.asks import Asks
from squad.store.connection import Connection
from squad.store.conversations import Conversations
from squad.store.edits import Edits
from squad.store.fleet import Fleet
from squad.store.forks import Forks
from squad.store.ledger import Ledger
from squad.store.mailboxes import Mailboxes
from squad.store.sessions import Sessions
from squad.store.spans import Spans
from squad.store.transcripts import Transcripts
from squad.store.turns import Turns
from squad.store.workspaces import Workspaces


class Store:
    def __init__(
        self,
        address: Address,
        patience: float,
        check_hope: Callable[[], None] = lambda: None,
        archive: Archive | None = None,
    ) -> None:
        self.connection = Connection(address, patience, check_hope)
        self.connection.archive = ArchiveReader(self.connection, archive)
        self.sessions = Sessions(self.connection)
        self.transcripts = Transcripts(self.connection)
        self.conversations = Conversations(self.connection)
        self.mailboxes = Mailboxes(self.connection)
        self.turns = Turns(self.connection)
        self.asks = Asks(self.connection)
        self.admission = Admission(self.connection)
        self.workspaces = Workspaces(self.connection)
        self.edits = Edits(self.connection)
        self.ledger = Ledger(self.connection)
        self.forks = Forks(self.connection)
        self.spans = Spans(self.connection)
        self.fleet = Fleet(self.connection)

    async def close(self) -> None:
        await self.connection.close()
