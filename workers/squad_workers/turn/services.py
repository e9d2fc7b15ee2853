"""What all the turns on one worker share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from squad.config.worker_settings import WorkerSettings
from squad.sessions.route_check import RouteCheck
from squad.store.codec import ClaimedSession
from squad.store.fleet import WorkerInfo
from squad.store.store import Store
from squad_workers.agent.observer import Observer
from squad_workers.extensions.registry import Extensions
from squad_workers.leases import Leases
from squad_workers.processes import CommandRunner
from squad_workers.sandbox.benches import Benches
from squad_workers.turn.blob_cache import BlobCache
from squad_workers.turn.model_pool import Models
from squad_workers.workspace.checkouts import Checkouts

if TYPE_CHECKING:
    from squad_workers.traces.export import Traces


@dataclass(frozen=True)
class Services:
    info: WorkerInfo
    settings: WorkerSettings
    lease_seconds: float
    store: Store
    blobs: BlobCache
    leases: Leases
    runner: CommandRunner
    benches: Benches
    checkouts: Checkouts
    models: Models
    extensions: Extensions
    check_route: RouteCheck
    traces: "Traces | None" = None

    def observer(self, session: ClaimedSession) -> Observer:
        return self.traces.observer(session) if self.traces else Observer()
