"""What squad's handlers add to Flower's."""

from typing import Any

from flower.views import BaseHandler
from tornado.web import HTTPError

from squad_workers.dashboard.board import Board


class Fresh(BaseHandler):  # type: ignore[misc]
    """Asks the store before it answers."""

    is_fresh = False
    """It has asked, which it does only for someone who is logged in."""

    @property
    def board(self) -> Board:
        board: Board = self.settings["board"]
        return board

    async def prepare(self) -> None:
        super().prepare()
        if self.current_user:
            await self.board.refresh()
            self.is_fresh = True

    def write_error(self, status_code: int, **details: Any) -> None:
        """Flower's API does not ask for the login, so a browser that began on a task's page would never send it."""
        if status_code == 401:
            self.set_header("WWW-Authenticate", 'Basic realm="flower"')
        super().write_error(status_code, **details)

    def need_store(self) -> None:
        if self.board.trouble:
            raise refusal(503, self.board.trouble)


def refusal(status: int, message: str) -> HTTPError:
    return HTTPError(status, "%s", message)
