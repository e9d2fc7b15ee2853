import io
import json
import re
import subprocess

import pytest

from squad import InvalidInputError
from squad.cli.task_file import read_tasks
from squad.core.options import Options


def read(data, name="tasks", form=None, task=None):
    return read_tasks(io.BytesIO(data), name, form, task)


@pytest.mark.parametrize("data", [b"a\nb", b"\xef\xbb\xbfa\r\nb\r\n", b"\n\n a \n \t\nb\n\n", b"a\rb\r"])
def test_files_as_people_save_them(data):
    assert read(data) == ["a", "b"]
    as_json = data.replace(b"a", b'{"task": "a"}').replace(b"b", b'{"task": "b"}')
    assert read(as_json) == [{"task": "a"}, {"task": "b"}]


def test_a_csv_of_one_column_needs_no_header():
    assert read(b"Review a.py\r\nReview b.py\r\n", "tasks.csv") == ["Review a.py", "Review b.py"]


def test_the_format_can_be_stated():
    assert read(b"{braces} first", form="lines") == ["{braces} first"]
    assert read(b"[bug] Fix it") == ["[bug] Fix it"]


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (b"", "no tasks"),
        ("a\n".encode("utf-16"), "Save it as UTF-8"),
        (b'{"task": "a"}\n\n{"task": ', "tasks:3: Not JSON"),
        (b'[\n{"task": "a"},\n]', "tasks:[23]: Not JSON"),
        (b'["a", 7]', "tasks, item 2: Write one object"),
        (b"[]", "no tasks"),
        (b"task,label\na, b,c", "tasks:2: 'c' is under no column"),
        (b'task,label\n"a\nb",c\n"d,e\nf,g', "tasks:4: This row is not CSV"),
        (b"task,label\n,c", "tasks:2: The task is empty"),
        (b"task,hours\na,1\nTotal,1", "tasks:3: .*row of sums"),
        (b"task,Task\na,b", "Two columns"),
        (b"task,timeout\na,soon", "tasks:2: Bad option"),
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


@pytest.mark.parametrize(
    "text",
    [
        'task,label,Ticket No\n"Fix a, ""b""\nnow",one,007\nFix é,,8\n```',
        '\ufeffsep=;\r\n Task ;LABEL;Ticket No;\r\n"Fix a, ""b""\r\nnow";one;007;\r\n;;;\r\nFix é;;8;\r\n',
        'Our tasks\t\t\n\n\ttask\tlabel\tTicket No\n0\t"Fix a, ""b""\nnow"\tone\t007\n1\tFix é\t\t8\n',
    ],
)
def test_csv_as_spreadsheets_save_it(text):
    assert read(text.encode(), "TASKS.CSV") == [
        {"task": 'Fix a, "b"\nnow', "label": "one", "metadata": {"Ticket No": "007"}},
        {"task": "Fix é", "metadata": {"Ticket No": "8"}},
    ]


def test_one_column_needs_no_quotes_but_does_need_its_header():
    assert read(b"task\nFix a, b; c\n", "t.csv") == [{"task": "Fix a, b; c"}]
    assert read(b"Task, once done, is over") == ["Task, once done, is over"]
    with pytest.raises(InvalidInputError, match=r"no header.*--task"):
        read(b"path,why\na.py,slow\n", "t.csv")


def test_a_json_array_may_be_one_long_line():
    assert read(b'["a", {"task": "b"}' + b" " * 2**23 + b"]") == [{"task": "a"}, {"task": "b"}]


@pytest.mark.parametrize(
    "data",
    [
        b"File name;model\n{model};T\n",
        b'[{"File name": "{model}", "model": "T"}]',
        b'{"File name": "{model}", "model": "T"}',
    ],
)
def test_a_template_treats_every_column_as_data(data):
    assert read(data, task="{{See}} {file name} of {model}") == [
        {"task": "{See} {model} of T", "metadata": {"File name": "{model}", "model": "T"}}
    ]


def test_a_template_takes_whole_lines_and_names_what_it_lacks():
    assert [item["task"] for item in read(b"a.py\nb,c.py", task="See {item}")] == ["See a.py", "See b,c.py"]
    for task, hint in (("See {pth}", "only: {path}"), ("See", "must name a column"), ("See {path}", "no value")):
        with pytest.raises(InvalidInputError, match=hint):
            read(b'{"path": null}', task=task)


@pytest.mark.parametrize("data", [b'{"task": "a", "setup": "log in"}', b'[{"task": "a", "setup": "log in"}]'])
def test_data_never_becomes_a_command(data):
    with pytest.raises(InvalidInputError, match=r"cannot set 'setup'.*--setup.*--task"):
        read(data)
    (item,) = read(data, task="{task}: {setup}")
    assert (item["task"], item.keys()) == ("a: log in", {"task", "metadata"})


def test_every_option_that_takes_a_command_says_so():
    options = Options.declared().values()
    assert all(option.is_command == (option.flag or "").endswith(" COMMAND") for option in options)


def with_check(data, check, task=None):
    return read_tasks(io.BytesIO(data), "tasks", None, task, check)


@pytest.mark.parametrize(
    "check", ['printf %s "$SQUAD_ITEM_TEST_NAME"', """sh -c 'printf %s "${SQUAD_ITEM_TEST_NAME}"'"""]
)
@pytest.mark.parametrize("value", ["tests/a b.py::test[é]", "'; touch ran; '", '"$(touch ran)" `touch ran`\ntouch ran'])
def test_a_check_gets_a_records_value_as_text(check, value, tmp_path):
    (item,) = with_check(json.dumps({"Test name": value}).encode(), check, "Fix {test name}")
    printed = subprocess.check_output(item["check"], shell=True, cwd=tmp_path, text=True)
    assert (printed, list(tmp_path.iterdir())) == (value, [])


@pytest.mark.parametrize(
    ("data", "variable"),
    [
        (b"a.py", "SQUAD_ITEM"),
        (b"task,path\nGo,a.py", "SQUAD_ITEM_PATH"),
        (b'{"task": "Go", "metadata": {"path": "a.py"}}', "SQUAD_ITEM_PATH"),
    ],
)
def test_a_check_can_name_a_value_in_any_format(data, variable):
    assert with_check(data, f"test ${variable}")[0]["check"] == f"export {variable}=a.py; test ${variable}"
    assert with_check(data, "make test") == read(data)


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (b"task,file\nGo,a.py", r"tasks:2: .*\$SQUAD_ITEM_FILE"),
        (b"task,path\nGo,", "no value"),
        (b"task,path\nGo,--collect-only", "an option"),
        (b'{"task": "Go", "metadata": {"path": "a\\u0000"}}', "Bad option"),
        (b'{"task": "Go", "check": "true"}', "cannot set 'check'"),
    ],
)
def test_a_value_that_would_spoil_a_check_is_refused(data, hint):
    with pytest.raises(InvalidInputError, match=hint):
        with_check(data, 'pytest "$SQUAD_ITEM_PATH"')


FIRST_OPTIONS = {
    *("preset", "instructions", "label", "model", "cwd", "max_iterations", "notify_parent", "timeout", "queue"),
    *("budget", "isolation", "base", "repo", "ref", "metadata", "inbox", "stream"),
}


@pytest.mark.parametrize("name", sorted(Options.declared().keys() - FIRST_OPTIONS))
def test_a_later_option_never_takes_over_a_tables_column(name, capsys):
    column = name.title()
    assert read(f"task,label,{column}\nGo,a,by hand\nStop,b,9".encode()) == [
        {"task": "Go", "label": "a", "metadata": {column: "by hand"}},
        {"task": "Stop", "label": "b", "metadata": {column: "9"}},
    ]
    assert re.fullmatch(rf"The column '{column}' is only metadata\. .* give --[a-z-]+\.\n", capsys.readouterr().err)
