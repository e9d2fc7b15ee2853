"""Celery's side of the store: its settings, and the wake-ups. A wake-up carries ids only, and may be lost."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from squad.store.address import CONNECT_SECONDS, Address
from squad.store.captions import Caption
from squad.store.outages import RIGHTS, OutageLog, diagnose

if TYPE_CHECKING:
    from celery import Celery

TASK_NAME = "squad.turn"
DEFAULT_QUEUE = "default"

_RETRY_SECONDS = 0.5


class Wake(TypedDict):
    session: str
    turn: int | str
    lane: str
    sent: int
    preset: str
    label: str
    lead: NotRequired[dict[str, str]]


def celery_settings(address: Address) -> dict[str, Any]:
    url = address.broker_url()
    return {
        # The read and write URLs outrank a CELERY_BROKER_URL that is meant for the user's own app.
        "broker_url": url,
        "broker_read_url": url,
        "broker_write_url": url,
        "broker_use_ssl": address.broker_tls(),
        "broker_transport_options": {
            "global_keyprefix": "squad:celery:",
            # With these, a lane's name is its list's name, which lets the sweeper see an empty one.
            "priority_steps": [0, 1],
            "sep": ":",
            "socket_timeout": address.silence_seconds,
            # kombu gives up a silent wait for tasks after about two of these, and one for control messages after five.
            "health_check_interval": address.silence_seconds / 2,
            "socket_connect_timeout": CONNECT_SECONDS,
            # The sweeper resends lost wake-ups, so Celery need not keep copies.
            "ack_emulation": False,
            **address.broker_options(),
        },
        "accept_content": ["json"],
        "task_serializer": "json",
        "task_default_queue": DEFAULT_QUEUE,
        "task_ignore_result": True,
        "task_send_sent_event": True,
        "task_publish_retry": False,
    }


def redis_cause(error: BaseException) -> BaseException:
    """Celery wraps some of redis-py's errors in its own."""
    return redis_cause(error.__cause__) if error.__cause__ and not diagnose(error) else error


def celery_app(name: str, **options: Any) -> "Celery":
    from celery import Celery

    return Celery(name, backend="disabled", fixups=[], amqp="squad.store.transport:AMQP", **options)


class Waker:
    """Publishes from a thread of its own, because Celery's publisher blocks."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="squad-waker")
        self._producer: Any = None
        self._gathered: list[Wake] = []
        self._unsent: dict[str, Wake] = {}
        self._log = OutageLog(address, "Wake-ups")

    def send(self, wakes: Sequence[Wake]) -> "asyncio.Future[None]":
        """Wake-ups from one pass of the loop are published together."""
        if not self._gathered:
            loop = asyncio.get_running_loop()
            self._published = loop.create_future()
            loop.call_soon(self._hand_over, self._published)
        self._gathered += wakes
        return self._published

    def _hand_over(self, published: "asyncio.Future[None]") -> None:
        wakes, self._gathered = self._gathered, []
        try:
            publishing = asyncio.wrap_future(self._thread.submit(self._publish, wakes))
        except RuntimeError:  # It is closed, or the interpreter is exiting. The sweeper sends them.
            published.set_result(None)
        else:
            publishing.add_done_callback(lambda _: published.set_result(None))
            publishing.add_done_callback(self._keep_unsent)

    def _keep_unsent(self, publishing: "asyncio.Future[Sequence[Wake]]") -> None:
        """The sweeper would send them too, but only a lease after the outage."""
        if wakes := publishing.result():
            if not self._unsent:
                asyncio.get_running_loop().call_later(_RETRY_SECONDS, self._resend)
            self._unsent |= {wake["session"]: wake for wake in wakes}

    def _resend(self) -> None:
        unsent, self._unsent = self._unsent, {}
        self.send(list(unsent.values()))

    def flush(self) -> None:
        self._thread.submit(self._disconnect).result()

    def close(self) -> None:
        with suppress(RuntimeError):  # The interpreter is exiting.
            self._thread.submit(self._disconnect)
        self._thread.shutdown(wait=False)

    def _publish(self, wakes: Sequence[Wake], is_last_try: bool = False) -> Sequence[Wake]:
        """Returns those that are worth sending again."""
        try:
            self._publish_batch(wakes)
        except Exception as error:
            self._disconnect()
            if not is_last_try:  # The connection may have broken while it was idle.
                return self._publish(wakes, is_last_try=True)
            cause = redis_cause(error)
            self._log.waiting(cause)
            # A missing right may stop only Celery's event, and then each try would add a message.
            return () if diagnose(cause) in (None, RIGHTS) else wakes
        self._log.over()
        return ()

    def _publish_batch(self, wakes: Sequence[Wake]) -> None:
        if self._producer is None:
            self._app = celery_app("squad", set_as_current=False)
            self._app.conf.update(celery_settings(self._address))
            connection = self._app.connection_for_write().ensure_connection(max_retries=0)
            self._producer = self._app.amqp.Producer(connection, auto_declare=False)
        with self._producer.batch():
            for wake in wakes:
                queue, _, priority = wake["lane"].partition(":")
                caption = Caption.of(wake)
                self._app.send_task(
                    TASK_NAME,
                    (wake["session"], wake["lane"], wake["sent"]),
                    queue=queue,
                    priority=int(priority or 0),
                    producer=self._producer,
                    shadow=caption.name,
                    argsrepr=caption.args,
                    kwargsrepr=caption.kwargs,
                    headers={"squad_turn": caption.turn},
                    ignore_result=True,
                    add_to_parent=False,
                    declare=[],
                )

    def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(Exception):
                producer.connection.release()
