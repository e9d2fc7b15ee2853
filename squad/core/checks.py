"""What the options of a check may hold."""

CHECK_TRIES = 3


def checked_command(command: str) -> str:
    if not command.strip() or "\0" in command:
        raise ValueError("give a shell command, such as `pytest -q`")
    return command


def checked_glob(glob: str) -> str:
    if (
        not glob.strip()
        or len(glob) > 1000
        or not glob.isprintable()
        or glob.startswith("/")
        or ".." in glob.split("/")
    ):
        raise ValueError("give a glob inside the session's directory, such as tests/**")
    return glob
