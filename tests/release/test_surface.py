"""A program that was written against a release keeps working."""

from importlib.metadata import entry_points
from importlib.util import find_spec

import pytest

import squad.cli
from tests.release.surface import facts, pinned


def test_nothing_that_was_released_is_gone_or_changed():
    assert sorted(pinned() - facts()) == []


@pytest.mark.parametrize(
    "module",
    [
        "squad.__main__",
        "squad.local.keeper",
        "squad_workers.__main__",
        "squad_workers.celery",
        "squad_workers.dashboard.__main__",
        "squad_workers.extensions.host",
        "squad_workers.health",
    ],
)
def test_what_processes_launch_by_name_is_where_it_was(module):
    assert find_spec(module)


def test_the_installed_command_is_where_it_was():
    (command,) = entry_points(group="console_scripts", name="squad")
    assert (command.value, command.load()) == ("squad.cli:main", squad.cli.main)
