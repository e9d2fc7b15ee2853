"""Shows an edit in its place, so that the model need not read the file again to check it."""

from squad_workers.tools.edit_match import SHOWN_CHARACTERS, SHOWN_MATCHES, line_number, readable

CONTEXT_LINES = 3
SHOWN_PLACES = 5


def describe_edit(path: str, text: str, starts: list[int], length: int) -> str:
    """`text` is the file after the edit, with `length` new characters at each of `starts`."""
    firsts = [line_number(text, start) for start in starts[:SHOWN_MATCHES]]
    where = f"at line {firsts[0]}"
    if len(starts) > 1:
        more = " and more" if len(starts) > SHOWN_MATCHES else ""
        where = f"in {len(starts):,} places, at lines {', '.join(map(str, dict.fromkeys(firsts)))}{more}"
    # The middle of a long change is left out: the model has just written it.
    edges = {line_number(text, edge) for start in starts[:SHOWN_PLACES] for edge in (start, start + max(length - 1, 0))}
    wanted = {edge + distance for edge in edges for distance in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    lines = text.removesuffix("\n").split("\n") if text else []
    rows: list[str] = []
    for number in sorted(number for number in wanted if 1 <= number <= len(lines)):
        if rows and number - 1 not in wanted:
            rows.append("...")
        line = lines[number - 1]
        rows.append(f"{number}\t{line[:SHOWN_CHARACTERS]}{' [Line cut.]' * (len(line) > SHOWN_CHARACTERS)}")
    return readable("\n".join([f"Edited {path!r} {where}.", *rows]))
