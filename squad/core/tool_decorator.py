"""`@squad.tool`. It only marks a function: the worker that loads the module does the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, overload

from squad.core.errors import InvalidInputError
from squad.core.limits import COMMAND_SECONDS

Function = TypeVar("Function", bound=Callable[..., Any])

MARK = "__squad_tool__"
LONGEST_SECONDS = 24 * 3600


class Declaration(NamedTuple):
    safe_to_repeat: bool
    timeout: float


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(*, safe_to_repeat: bool = False, timeout: float = COMMAND_SECONDS) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, *, safe_to_repeat: bool = False, timeout: float = COMMAND_SECONDS) -> Any:
    """Offer a typed function, sync or async, to the presets that name it. The model reads its docstring.

    A call that a crash interrupted runs again only if it is `safe_to_repeat`. After `timeout` seconds it is killed.
    """
    if not isinstance(safe_to_repeat, bool):
        raise InvalidInputError("A tool's safe_to_repeat must be True or False.")
    if not isinstance(timeout, int | float) or not 0 < timeout <= LONGEST_SECONDS:
        raise InvalidInputError(f"A tool's timeout must be a number of seconds, above 0 and up to {LONGEST_SECONDS}.")

    def mark(function: Function) -> Function:
        if not callable(function) or isinstance(function, type) or not hasattr(function, "__name__"):
            raise InvalidInputError("@squad.tool goes on a function, and takes its options by keyword.")
        setattr(function, MARK, Declaration(safe_to_repeat, timeout))
        return function

    return mark if function is None else mark(function)
