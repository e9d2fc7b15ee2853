"""An option is declared once, and everything else follows from that."""

import os
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import click
import pytest
from click.testing import CliRunner

from squad import Budget
from squad.cli.flags import together
from squad.cli.option_flags import flags_of
from squad.client.producer import fingerprint
from squad.core.options import Option, Options, RunOptions, StartOptions
from squad.core.spec import SessionSpec


class LaterRun(RunOptions):
    """One option of each kind, as a later release might add them."""

    effort: Annotated[Literal["low", "high"] | None, Option("", "--effort")] = None
    tries: Annotated[int, Option("", "--tries N")] = 3
    asks: Annotated[bool, Option("", "--asks", inherited=True)] = False
    approve: Annotated[tuple[str, ...], Option("", "--approve TOOL", inherited=True)] = ()
    extras: Annotated[dict[str, Any] | None, Option("", "--extras JSON")] = None
    tidy: Annotated[bool, Option("", "--no-tidy")] = True


class Later(LaterRun, Options):
    pass


def parse(*arguments):
    command = click.command()(together(*flags_of(Later))(lambda **given: Later.checked(**given)))
    return CliRunner().invoke(command, arguments, standalone_mode=False, catch_exceptions=False).return_value


def test_start_options_names_every_option_with_its_type():
    wider = {"cwd": str | os.PathLike[str] | None, "metadata": Mapping[str, Any] | None}
    wider |= {"model_options": Mapping[str, Any] | None, "fallbacks": Sequence[str]}
    wider |= {"files": Sequence[str | os.PathLike[str]], "approve": Sequence[str], "protect": Sequence[str]}
    wider |= {"attempts": int | Sequence[str] | None}
    declared = {name: Options.model_fields[name].annotation for name in Options.declared()}

    assert StartOptions.__annotations__ == declared | wider


EVERYTHING = {
    "preset": "anvil",
    "instructions": "Be brief é",
    "label": "a",
    "model": "openai/x",
    "cwd": "/work",
    "max_iterations": 3,
    "notify_parent": False,
    "timeout": 5,
    "queue": "q",
    "budget": Budget(usd=1.5, requests=2),
    "isolation": "worktree",
    "metadata": {"row": [1, None]},
    "inbox": "in",
    "stream": True,
}


@pytest.mark.parametrize("release", [Options, Later])
@pytest.mark.parametrize(
    ("keywords", "output", "of_a_start", "of_an_item"),
    [
        ({}, None, "e10808d43975dc400731053386849f86", None),
        (EVERYTHING, list[int], "ca88681dd5169e893e84ddee59d39ef5", "3378c8f560c0c60364c735f9554be28f"),
        ({"repo": "https://example.com/r.git", "ref": "main"}, None, "41abea5d516bcdef8fb3d4379bd79af2", None),
        ({"base": "abc", "label": None, "stream": False}, None, "659c85379b6f98086dd0f058ba79fcd3", None),
    ],
)
def test_keys_compare_what_format_1_stored(release, keywords, output, of_a_start, of_an_item):
    """The release that wrote format 1 computed these. If one changes, a repeated call is refused or runs twice."""
    options = release.from_keywords(keywords, output)

    assert fingerprint(options.identity()) == of_a_start
    assert fingerprint(options.identity(release.incidental())) == (of_an_item or of_a_start)


def test_flags_that_are_left_out_change_no_key():
    assert parse().identity() == {}


def test_each_kind_of_option_gets_its_flag(tmp_path):
    line = "--effort low --tries 0 --asks --approve a --approve b --file x.png --no-tidy --max-cost 2 --timeout 1.5"
    (tmp_path / "extras.json").write_text('{"a": "é"}', encoding="utf-8-sig")

    assert parse(*line.split(), "--extras", '{"a": 1}').identity() == {
        "effort": "low",
        "tries": 0,
        "asks": True,
        "approve": ("a", "b"),
        "files": ("x.png",),
        "tidy": False,
        "budget": {"usd": 2},
        "timeout": 1.5,
        "extras": {"a": 1},
    }
    assert parse("--extras", f"@{tmp_path}/extras.json").extras == {"a": "é"}


@pytest.mark.parametrize(
    ("flag", "value", "complaint"),
    [
        ("--extras", "{", "Not JSON"),
        ("--extras", "@missing.json", "Cannot read missing.json"),
        ("--timeout", "nan", "not a number of seconds"),
        ("--max-iterations", "0", "x>=1"),
        ("--effort", "some", "not one of"),
    ],
)
def test_a_bad_value_names_its_flag(flag, value, complaint):
    with pytest.raises(click.BadParameter, match=complaint) as raised:
        parse(flag, value)

    assert flag in raised.value.format_message()


def test_the_caller_outranks_the_preset_which_outranks_the_parent():
    parent = LaterRun(effort="high", asks=True, approve=("a",), max_iterations=9)
    preset = SimpleNamespace(max_iterations=5, tries=7, approve=("b",))

    run = LaterRun.chosen(Later(tries=1, approve=("c", "a"), label="Not the worker's"), preset, parent)

    assert run == LaterRun(max_iterations=5, tries=1, asks=True, approve=("a", "b", "c"))


def test_a_flat_spec_of_format_1_keeps_its_limit():
    stored = '{"lineage": {}, "cwd": "/", "tools": [], "model_is_replaceable": false, "prompt": "", "skills": "", '

    assert SessionSpec.model_validate_json(stored + '"max_iterations": 999999999}').run.max_iterations == 999_999_999
