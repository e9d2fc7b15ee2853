from dataclasses import replace

from squad.client.async_client import AsyncSquad


def move_to(squad: AsyncSquad, directory: str) -> None:
    """For a client that `SharedClient.squad` has just made. The directory must be inside the workspace roots."""
    origin = squad._producer.origin
    squad._producer.origin = replace(origin, cwd=origin.directory(directory))
