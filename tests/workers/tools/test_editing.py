import re

import pytest

from squad.core.tool import ToolError


def test_every_match_is_replaced_and_each_line_keeps_its_ending(root, call):
    (root / "f").write_bytes(b"a.a\r\nb\na\nb\r\n")
    told = call("edit_file", path="f", old_text="a", new_text="x\ny", replace_all=True)
    assert (root / "f").read_bytes() == b"x\r\ny.x\r\ny\r\nb\nx\ny\nb\r\n"
    assert told.startswith("Edited 'f' in 3 places, at lines 1, 2, 5.\n1\tx\n")


def test_an_edit_shows_the_lines_around_its_ends(root, call):
    (root / "f").write_text("".join(f"<{number}>\n" for number in range(1, 21)))
    told = call("edit_file", path="f", old_text="<10>", new_text="\n".join(["new"] * 20)).split("\n")
    assert told[:3] == ["Edited 'f' at line 10.", "7\t<7>", "8\t<8>"]
    assert told[7:10] == ["13\tnew", "...", "26\tnew"]
    assert told[-1] == "32\t<13>"


def test_a_write_loses_nothing_that_the_agent_has_not_seen(root, call):
    (root / "f").write_text("one\n")
    (root / "link").symlink_to("f")
    call("read_file", path="link")
    call("edit_file", path="f", old_text="one", new_text="two")
    call("write_file", path="f", content="three\n")
    (root / "f").write_text("three\ntheirs\n")
    call("edit_file", path="f", old_text="three", new_text="four")
    with pytest.raises(ToolError, match="changed since you read it"):
        call("write_file", path="./f", content="five\n")
    assert (root / "f").read_text() == "four\ntheirs\n"
    call("read_file", path="f")
    call("write_file", path="f", content="five\n")
    assert (root / "f").read_text() == "five\n"


@pytest.mark.parametrize(
    ("saved", "named", "text"),
    [
        ("cp1252", "windows-1252", "é"),
        ("shift_jis", "sjis", "表"),
        ("utf-16-le", "utf-16", "\ufeffé"),
        ("utf-16-be", "utf-16", "\ufeffé"),
        ("utf-16-be", "utf-16-be", "é"),
        ("utf-32-le", "utf-32", "\ufeffé"),
    ],
)
def test_another_encoding_is_kept_if_named_and_refused_if_not(root, call, saved, named, text):
    file, letter = root / "f", text[-1]
    file.write_bytes(before := f"{text}\r\nold\r\n".encode(saved))
    for tool, arguments in [("edit_file", {"old_text": "old", "new_text": letter}), ("write_file", {"content": "x"})]:
        with pytest.raises(ToolError, match="encoding="):
            call(tool, path="f", **arguments)
    assert file.read_bytes() == before
    assert call("read_file", path="f", encoding=named) == f"1\t{letter}\n2\told"
    call("edit_file", path="f", old_text="old", new_text=letter, encoding=named)
    assert file.read_bytes() == f"{text}\r\n{letter}\r\n".encode(saved)
    call("write_file", path="f", content=f"{letter}\nnew\n", encoding=named)
    assert file.read_bytes() == f"{text}\r\nnew\r\n".encode(saved)


@pytest.mark.parametrize(
    ("content", "old", "new", "encoding", "why"),
    [
        ("é a".encode(), "a", "è", "cp1252", "is valid UTF-8"),
        (b"\xe9 a", "a", "→", "cp1252", "U\\+2192"),
        (b"\x81 a", "a", "b", "cp1252", "would not keep its bytes"),
        (b"a", "a", "b", "rot13", "not a known text encoding"),
        ("表".encode("shift_jis"), "\\", "/", None, "could damage"),
    ],
)
def test_an_edit_that_would_damage_is_refused(root, call, content, old, new, encoding, why):
    (root / "f").write_bytes(content)
    with pytest.raises(ToolError, match=why):
        call("edit_file", path="f", old_text=old, new_text=new, encoding=encoding)
    assert (root / "f").read_bytes() == content


@pytest.mark.parametrize(
    ("real", "asked", "shown"),
    [
        ("src/config.py", "src/confg.py", "src/config.py"),
        ("src/app.tsx", "src/app.ts", "src/app.tsx"),
        ("tests/unit/a.py", "test/unit/a.py", "tests/unit/a.py"),
        ("src/pkg/a.py", "pkg/a.py", "src/pkg/a.py"),
        ("9.41\u202fAM.txt", "9.41 AM.txt", r"9.41\u202fAM.txt"),
        ("it\u2019s/a", "it's/a", r"it\u2019s/a"),
        ("\u0430.py", "a.py", r"\u0430.py"),
        ("a\u200b", "a", r"a\u200b"),
    ],
)
def test_a_missing_path_names_the_one_that_it_nearly_is(root, call, real, asked, shown):
    (root / real).parent.mkdir(parents=True, exist_ok=True)
    (root / real).touch()
    tools = {"read_file": {}, "edit_file": {"old_text": "a", "new_text": "b"}, "search": {"pattern": "a"}}
    for tool, arguments in tools.items():
        with pytest.raises(ToolError, match=re.escape(f'Did you mean "{shown}"?')):
            call(tool, path=asked, **arguments)
    with pytest.raises(ToolError, match="Use list_files"):
        call("read_file", path="unrelated.py")


def test_creating_a_twin_names_the_original(root, call):
    (root / "a\xa0b").touch()
    assert r'"a\u00a0b"' in call("write_file", path="a b", content="")
    assert call("write_file", path="c", content="") == "Created 'c' (0 bytes)."
