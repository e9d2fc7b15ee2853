"""kombu's Redis transport, made fit for a Redis that is far away or behind a link that forgets connections."""

import math
import time
from typing import Any

import kombu
from celery.app import amqp
from kombu.transport import redis as stock


class _Channel(stock.Channel):
    """kombu notices by itself when a connection that it waits on falls silent. This sees to the unused ones."""

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        channel, parameters = self, super()._connparams(asynchronous)

        class Connection(parameters["connection_class"]):
            heard_at = math.inf

            def read_response(self, *arguments: Any, **options: Any) -> Any:
                self.heard_at = time.monotonic()
                return super().read_response(*arguments, **options)

            def check_health(self) -> None:
                """A PING would cost a round trip, and take as long as any command to find a connection dead."""

            def connect(self) -> None:
                """The pool calls this whenever it hands the connection out."""
                if self is not channel._in_listen:
                    self.drop_if_unused()
                super().connect()

            def drop_if_unused(self) -> bool:
                if time.monotonic() - self.heard_at <= channel.socket_timeout:
                    return False
                self.heard_at = math.inf
                self.disconnect()
                return True

        return parameters | {"connection_class": Connection}

    def _brpop_start(self, timeout: float | None = None) -> None:
        if self.client.connection.drop_if_unused():  # The worker was full meanwhile.
            return self.connection.cycle._register_BRPOP(self)
        return super()._brpop_start(timeout)


class _SentinelChannel(_Channel, stock.SentinelChannel):
    pass


class _Transport(stock.Transport):
    Channel = _Channel


class _SentinelTransport(stock.SentinelTransport):
    Channel = _SentinelChannel


class Broker(kombu.Connection):
    def get_transport_cls(self) -> type:
        """kombu takes the transport from the URL, over any setting, for a unix socket and for each spare Sentinel."""
        return _SentinelTransport if issubclass(super().get_transport_cls(), stock.SentinelTransport) else _Transport

    def hang_up(self) -> None:
        """Closing says goodbye on each connection, and would wait for each dead one in turn."""
        for channel in self.transport.channels:
            channel._disconnect_pools()


class AMQP(amqp.AMQP):
    Connection = Broker
