import io

import pytest

from squad import InvalidInputError
from squad.cli.task_file import read_tasks


def read(data, name="tasks", form=None):
    return read_tasks(io.BytesIO(data), name, form)


@pytest.mark.parametrize("data", [b"a\nb", b"\xef\xbb\xbfa\r\nb\r\n", b"\n\n a \n \t\nb\n\n", b"a\rb\r"])
def test_files_as_people_save_them(data):
    assert read(data) == ["a", "b"]
    as_json = data.replace(b"a", b'{"task": "a"}').replace(b"b", b'{"task": "b"}')
    assert read(as_json) == [{"task": "a"}, {"task": "b"}]


def test_the_format_can_be_stated():
    assert read(b"{braces} first", form="lines") == ["{braces} first"]
    assert read(b"[bug] Fix it") == ["[bug] Fix it"]


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (b"", "no tasks"),
        ("a\n".encode("utf-16"), "Save it as UTF-8"),
        (b'{"task": "a"}\n\n{"task": ', "tasks:3: Not JSON"),
        (b'[\n{"task": "a"}\n]', "one object on each line"),
        (b'{"prompt": "a"}', "tasks:1: Write one object"),
        (b'{"task": "a", "id": 1}', "no option 'id'"),
        (b'Tasks\n{"task": "a"}', "tasks:2: .*--format"),
        (b"x" * 2**21, "1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_its_line_and_the_remedy(data, hint):
    with pytest.raises(InvalidInputError, match=hint):
        read(data)
