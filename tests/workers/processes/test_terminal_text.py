import pytest

from squad_workers.processes.terminal import as_displayed


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("plain\n\ttext  \n\n", "plain\n\ttext  \n\n"),
        ("one\r\ntwo\r\r\n", "one\ntwo\n"),
        ("10%\r55%\r100%\ndone", "100%\ndone"),
        ("last frame\r", "last frame"),
        ("abcdef\rXY", "XYcdef"),
        ("a long frame\r\x1b[Kshort", "short"),
        ("a long frame\x1b[2K\x1b[1Gshort", "short"),
        ("wait |\b/\b-\bok", "wait ok"),
        ("\x1b[1;38;5;196mred\x1b(B\x1b[m\x1b[?25h\x07", "red"),
        ("\x1b]0;title\x07\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("kept\na 1%\nb 1%\n\x1b[2Aa 99%\nb 50%\n", "kept\na 99%\nb 50%\n"),
        ("kept\na\nb\n\x1b[2F\x1b[Jdone\n", "kept\ndone\n"),
        ("error\x1b[2J\x1b[3J\x1b[Hagain\n", "error\nagain\n"),
        ("a\x1b[999999999999Ab\x1b[999999999Bc\x1b", "abc"),
    ],
)
def test_text_is_shown_as_a_terminal_leaves_it(printed, shown):
    assert as_displayed(printed) == shown


def test_long_output_is_cleaned_throughout():
    assert as_displayed("\x1b[31mred\x1b[0m\r\n" * 10_000 + "plain\n" * 10_000) == "red\n" * 10_000 + "plain\n" * 10_000
