"""Commands that never outlive their call, their worker or its lease."""

from squad_workers.processes.runner import CommandResult, CommandRunner, CommandStartError

__all__ = ["CommandResult", "CommandRunner", "CommandStartError"]
