"""Imports redis-py without OpenTelemetry's SDK, which it loads wherever that is installed, for one type annotation.

Every command would start later for it. redis-py does without, and its own metrics still work.
"""

import sys
import threading
from importlib import import_module


class _WithoutSdk:
    """An import finder. The program's other threads may import the SDK meanwhile."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "opentelemetry.sdk" and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(name=name)


def import_redis() -> None:
    finder = _WithoutSdk()
    # New lists, since another thread may be going through the present one.
    sys.meta_path = [finder, *sys.meta_path]
    try:
        import_module("redis")
    finally:
        sys.meta_path = [other for other in sys.meta_path if other is not finder]
