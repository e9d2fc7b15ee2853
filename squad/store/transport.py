"""kombu's Redis transport, made fit for a Redis that is far away or behind a link that forgets connections."""

# kombu's stubs leave out the private parts that this extends.
# mypy: disable-error-code="attr-defined, misc, union-attr"

import math
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha1
from queue import Empty
from typing import Any

import kombu
from celery.app import amqp
from kombu.transport import redis as stock
from kombu.utils.json import loads
from redis.exceptions import NoScriptError, ResponseError

# Enough to keep a core busy from 40 ms away.
_MOST_AT_ONCE = 16

# Pops up to ARGV[1] messages, from the lists in their order. It leaves three in four, for the other workers.
_POP_MORE = """
local waiting, popped = 0, {}
for _, list in ipairs(KEYS) do waiting = waiting + redis.call('LLEN', list) end
local wanted = math.min(tonumber(ARGV[1]), math.floor(waiting / 4))
for index, list in ipairs(KEYS) do
  if #popped == wanted then break end
  for _, message in ipairs(redis.call('RPOP', list, wanted - #popped) or {}) do
    popped[#popped + 1] = {index, message}
  end
end
return popped
"""
_POP_MORE_SHA = sha1(_POP_MORE.encode(), usedforsecurity=False).hexdigest()


class _Channel(stock.Channel):
    """kombu's takes one message in a round trip, with BRPOP. This sends a script behind that, which takes more."""

    count_free_slots: Callable[[], int] | None = None
    _popping_from: tuple[str, ...] = ()
    """The queue of each list that the script under way was given."""

    def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
        """kombu notices by itself when a connection that it waits on falls silent. This sees to the unused ones."""
        parameters: dict[str, Any] = super()._connparams(asynchronous)
        channel: Any = self
        base: Any = parameters["connection_class"]

        class Connection(base):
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
            self.connection.cycle._register_BRPOP(self)
            return
        super()._brpop_start(timeout)
        self._popping_from = ()
        # Only this channel fills slots, so those that are free now still are when the reply comes.
        room = min(self.count_free_slots(), _MOST_AT_ONCE) - 1 if self.count_free_slots else 0
        if self._in_poll and room > 0:
            queues = self._queue_cycle.consume(len(self.active_queues))
            lists = [self.global_keyprefix + self._q_for_pri(q, step) for step in self.priority_steps for q in queues]
            self._in_poll.send_command("EVALSHA", _POP_MORE_SHA, len(lists), *lists, room)
            self._popping_from = tuple(queues) * len(self.priority_steps)

    def _brpop_read(self, **options: Any) -> bool:
        queues, self._popping_from = self._popping_from, ()
        if not queues:
            return bool(super()._brpop_read(**options))
        try:
            super()._brpop_read(**options)
        except Empty:
            if not self._deliver_more(queues):
                raise
        except BaseException:
            self.client.connection.disconnect()  # Or the script's reply would pass for the next command's.
            raise
        else:
            self._deliver_more(queues)
        return True

    def _deliver_more(self, queues: tuple[str, ...]) -> bool:
        try:
            popped = self.client.connection.read_response()
        except NoScriptError:
            self.client.script_load(_POP_MORE)
            return False
        except ResponseError:
            return False  # If it is an outage, BRPOP reports it.
        for index, message in popped:
            self._queue_cycle.rotate(queues[index - 1])
            self.connection._deliver(loads(message), queues[index - 1])
        return bool(popped)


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

    def take_up_to(self, count_free_slots: Callable[[], int]) -> None:
        """Lets one round trip bring several messages."""
        self.default_channel.count_free_slots = count_free_slots

    def finish_pop(self) -> None:
        """Waits for the round trip under way. What it brings for a cancelled consumer goes back to Redis."""
        for channel in self.transport.channels:
            if channel._in_poll:
                with suppress(Empty):
                    channel._brpop_read()

    def hang_up(self) -> None:
        """Closing says goodbye on each connection, and would wait for each dead one in turn."""
        for channel in self.transport.channels:
            channel._disconnect_pools()


class AMQP(amqp.AMQP):
    Connection = Broker
