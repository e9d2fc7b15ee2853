"""Errors, sorted by who can act on them. Each message is one line that holds the cause and the remedy."""


class SquadError(Exception):
    """The base of every error that squad raises."""


class InvalidInputError(SquadError, ValueError):
    """The caller passed something that squad cannot accept. Nothing was changed."""


class NotFoundError(InvalidInputError, LookupError):
    """No session, preset, skill or handoff has that name."""


class ConflictError(SquadError):
    """The request is well formed, but the present state does not allow it. Nothing was changed."""


class SettingsError(SquadError):
    """A setting, or the machine, needs the operator's attention."""


class NoRouteError(SettingsError):
    """No key or endpoint reaches the model."""


class StoreError(SquadError):
    """Redis refused the request or holds data that this release cannot use."""


class StoreUnavailableError(StoreError):
    """Redis is unreachable or full. The same call may work later."""
