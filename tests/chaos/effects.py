"""A side effect adds its name, such as `7.0/1/0`, to a file as a line. So one that is repeated shows twice.

A command costs as much as several whole sessions without one, so most of a long run's agents edit a file instead.
"""

from squad.testing import call

LOG = "effects.log"
TOOLS = ("run_command", "edit_file")
_FOLDER, _END = "effects", "END"


def by_command(name, seconds=0):
    return call("run_command", command=f"echo {name} >> {LOG}" + f"; sleep {seconds:.2f}" * bool(seconds))


def by_edit(name):
    return call("edit_file", path=_file(name), old_text=_END, new_text=f"{name}\n{_END}")


def name_of(arguments):
    return arguments["command"].split()[1] if "command" in arguments else arguments["new_text"].split()[0]


def lay_out(workspace, edits):
    """Each edit has a file of its own, because two that overlap in one file could lose a line."""
    (workspace / _FOLDER).mkdir(parents=True)
    (workspace / LOG).touch()
    for name in edits:
        (workspace / _file(name)).write_text(f"{_END}\n")


def read(workspace, edits):
    texts = [(workspace / file).read_text() for file in (LOG, *map(_file, edits))]
    return [line for text in texts for line in text.split() if line != _END]


def _file(name):
    return f"{_FOLDER}/{name.replace('/', '-')}"
