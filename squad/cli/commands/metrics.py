import asyncio
import signal
import sys
from contextlib import suppress

import click

from squad.cli.output import say
from squad.config.settings import Settings
from squad.core.errors import SettingsError
from squad.local.stack import LocalStack
from squad.store.address import Address


@click.command()
@click.option("--address", default="127.0.0.1", metavar="A", help="Where to listen. Default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), default=9464, metavar="N", help="Default: 9464.")
def metrics(address: str, port: int) -> None:
    """Serve the whole fleet's metrics to Prometheus."""
    from prometheus_client import CollectorRegistry, start_http_server

    from squad.monitoring.metrics import FleetCollector

    settings, registry = Settings.load(), CollectorRegistry()
    if url := settings.hub_url():
        registry.register(FleetCollector(Address.parse(url)))
    else:
        stack = LocalStack(settings)  # The local Redis stays up for as long as this lives.
        asyncio.run(stack.ensure_redis())
        registry.register(FleetCollector(stack.address))
    try:
        server, thread = start_http_server(port, address, registry)
    except (OSError, UnicodeError) as error:
        raise SettingsError(f"Cannot listen on {address}:{port} ({error}). Change --address or --port.") from None
    # A container's first process ignores SIGTERM unless it has a handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    say(f"Metrics are at http://{f'[{address}]' if ':' in address else address}:{server.server_port}/metrics")
    with suppress(KeyboardInterrupt):
        thread.join()
