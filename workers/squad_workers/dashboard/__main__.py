"""What `squad flower` runs."""

import asyncio
import signal
import sys
from contextlib import suppress

import click
from celery import Celery
from flower.app import Flower, rewrite_handler
from flower.options import options
from flower.urls import settings as web_settings

from squad.core.errors import SettingsError, SquadError
from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.store.store import Store
from squad_workers.dashboard import api, layout, pages, settings
from squad_workers.dashboard.board import Board
from squad_workers.runtime.redis_address import store_address

# Celery's own back-off would leave Flower deaf for long after an outage.
_PROMPT_RECONNECT = {"interval_start": 0.2, "interval_step": 0.2, "interval_max": 1, "connect_retries_timeout": None}


def _celery(address: Address, **transport: float | None) -> Celery:
    app = celery_app("squad_flower")
    app.conf.update(celery_settings(address))
    app.conf.broker_transport_options |= transport
    return app


def _build(links: settings.Links, address: Address) -> Flower:
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    store = Store(address, patience=1)
    loader = layout.loader(web_settings["template_path"])
    flower = Flower(capp=_celery(address), options=options, links=links, template_loader=loader, **web_settings)
    flower.settings["board"] = board = Board(flower.events.state, store)
    # Flower would hide a wrong URL behind empty pages.
    loop.run_until_complete(board.catch_up())
    flower.events.capp = _celery(address, **_PROMPT_RECONNECT)
    flower.events.on_event = lambda event: flower.io_loop.add_callback(board.hear, event)
    handlers, prefix = [*pages.HANDLERS, *api.HANDLERS], options.url_prefix
    flower.add_handlers(r".*", [rewrite_handler(handler, prefix) if prefix else handler for handler in handlers])
    return flower


def _listen(flower: Flower) -> str:
    """Returns where."""
    host = f"[{options.address}]" if ":" in options.address else options.address
    try:
        port = flower.start_http_server()
    except (OSError, OverflowError, ValueError) as error:
        where = options.unix_socket or f"{host}:{options.port}"
        raise SettingsError(f"Cannot listen on {where} ({error}). Change --address or --port.") from None
    path = "/".join(filter(None, [(options.url_prefix or "").strip("/"), "tasks"]))
    return options.unix_socket or f"{'https' if flower.ssl_options else 'http'}://{host}:{port}/{path}"


def main() -> None:
    try:
        settings.load(sys.argv[1:])
        notice = settings.guard()
        flower = _build(settings.Links.load(), store_address())
        where = _listen(flower)
    except SquadError as error:
        click.echo(f"squad: {error}", err=True)
        sys.exit(2)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if notice:
        click.echo(notice, err=True)
    click.echo(f"Flower is at {where}", err=True)
    with suppress(KeyboardInterrupt):
        flower.start()
    flower.stop()


if __name__ == "__main__":
    main()
