"""Imported once by the process that tests fork from, which saves a worker five seconds and a command half of one."""

import gc
from importlib import import_module

from squad.cli.app import COMMANDS
from squad_workers import llm
from squad_workers.llm.provider import WIRES

# Not squad_workers.celery: the app would be made before the worker has its environment.
_MODULES = [
    "celery.app.amqp",
    "celery.app.control",
    "celery.app.events",
    "celery.app.log",
    "celery.apps.worker",
    "celery.bin.celery",
    "celery.worker.consumer",
    "kombu.transport.redis",
    "squad.client.sync_client",
    "squad.servers.http.server",
    "squad.servers.mcp.http",
    "squad.servers.mcp.stdio",
    "squad_workers.__main__",
    "squad_workers.runtime.celery_parts",
    "squad_workers.runtime.runtime",
    "tests.harness",
    *(f"squad.cli.commands.{module}" for module in COMMANDS.values()),
    *(wire.partition(":")[0] for wire in WIRES.values()),
]

gc.disable()
llm.preload()
for module in _MODULES:
    import_module(module)
# A fork that looked through these objects for garbage would copy every page that holds one.
gc.freeze()
gc.enable()
