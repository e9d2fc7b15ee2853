"""lua/shared/fields.lua lists exactly the fields that are written to a session's hash."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import squad.store
from squad.core.reports import Usage
from squad.store.codec import ClaimedSession, from_usage
from squad.store.sessions import Sessions

LUA = {path.name: path.read_text() for path in Path(squad.store.__file__).parent.rglob("*.lua")}
DOCUMENTED = set(re.findall(r"^--   (\w+)", LUA["fields.lua"], re.MULTILINE))


def written_by_scripts():
    for name, source in LUA.items():
        for table in re.findall(r"(?:\bset\(\w+, |local changes = )\{(.*?)\}", source, re.DOTALL):
            yield from re.findall(r"(\w+) = ", table)
        yield from re.findall(r"\bfields\.(\w+)" if name == "start.lua" else r"\bchanges\.(\w+)", source)


def test_the_list_is_what_scripts_write():
    from_python = {*re.findall(r'^ +"(\w+)": ', inspect.getsource(Sessions.start), re.MULTILINE)}
    from_python |= {*from_usage(Usage()), *from_usage(Usage(cost=None))}
    from_python.add("archived")  # archive_drop.lua makes the hash anew.

    assert {*written_by_scripts(), *from_python} == DOCUMENTED
    assert {field.name for field in fields(ClaimedSession)} <= DOCUMENTED


def test_scripts_write_fields_in_no_other_way():
    def having(pattern):
        return {name for name, source in LUA.items() if re.search(pattern, source)}

    assert having(r"'H(M?SET|INCRBY)\w*', key\.session") == {"basics.lua", "archive_drop.lua"}
    assert having(r"(?<!function )\bset\((?!\w+, \{)") == {"start.lua", "record.lua", "call_failed.lua"}
