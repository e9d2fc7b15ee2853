"""What `squad flower` runs."""

import asyncio
import signal
import sys
from contextlib import suppress

import click
from flower.app import Flower, rewrite_handler
from flower.options import options
from flower.urls import settings as web_settings

from squad.core.errors import SettingsError, SquadError
from squad.store.address import Address
from squad.store.broker import celery_app, celery_settings
from squad.store.store import Store
from squad_workers.dashboard import display, settings
from squad_workers.dashboard.handlers import HANDLERS
from squad_workers.runtime.redis_address import store_address


def _build(address: Address) -> Flower:
    loop, store = asyncio.new_event_loop(), Store(address, patience=2)
    asyncio.set_event_loop(loop)
    # Flower would hide a wrong URL behind empty pages.
    loop.run_until_complete(store.fleet.state())
    app = celery_app("squad_flower")
    app.conf.update(celery_settings(address))
    templates = display.templates(web_settings["template_path"])
    flower = Flower(capp=app, options=options, store=store, template_loader=templates, **web_settings)
    record = flower.events.on_event
    flower.events.on_event = lambda event: record(display.retold(event))
    prefix = options.url_prefix
    flower.add_handlers(r".*", [rewrite_handler(handler, prefix) if prefix else handler for handler in HANDLERS])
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
        flower = _build(store_address())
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
