"""Writes a request's body from pieces of JSON that are kept from one step to the next."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from squad.core.json_bytes import encode
from squad_workers.agent.model import Request

Item = TypeVar("Item")
Piece = TypeVar("Piece")


def translated(
    request: Request,
    key: str,
    items: Sequence[Item],
    translate: Callable[[Item, Sequence[Piece]], Piece],
    basis: object = None,
) -> Sequence[Piece]:
    """`translate(item, the pieces before it)` of each item, such as each message. Do not change the result.

    The items with which the turn's previous request began too are not translated again. `key` names this list in the
    request's memo, and `basis` is whatever else the pieces depend on, such as the model.
    """
    old_basis, old_items, old_pieces = request.memo.get(key) or (basis, [], [])
    items = list(items)
    same = len(old_items) if old_basis == basis else 0
    # Comparing is quick, because nearly all of the items, and the texts in the others, are the same objects.
    if items[:same] != old_items[:same]:
        pairs = enumerate(zip(items, old_items, strict=False))
        same = next((index for index, (new, old) in pairs if new != old), len(items))
    pieces: list[Piece] = old_pieces[:same]
    for item in items[same:]:
        pieces.append(translate(item, pieces))
        _drop_cached_utf8(item)
    request.memo[key] = basis, items, pieces
    return list(pieces)


def _drop_cached_utf8(item: object) -> None:
    """Python keeps the UTF-8 of a text inside it once it has been encoded, unless it is ASCII. A new copy has none."""
    for message in item if isinstance(item, list) else [item]:
        if isinstance(message, dict) and isinstance(text := message.get("content"), str) and not text.isascii():
            message["content"] = f"{text} "[:-1]


def separated(elements: Iterable[bytes]) -> list[bytes]:
    """The pieces of an array's inside, for elements that are encoded already. Empty ones are left out."""
    return [piece for element in elements if element for piece in (b",", element)][1:]


def json_body(fields: Mapping[str, Any], **arrays: Sequence[bytes]) -> list[bytes]:
    """The pieces of an object of `fields`, and of `arrays` given as the pieces of their insides, unless empty.

    Joining them would hold one more copy of the transcript for as long as the model takes.
    """
    pieces = [encode(fields)[:-1]]
    for name, inside in arrays.items():
        if inside:
            pieces += [b"," if fields or len(pieces) > 1 else b"", b'"%s":[' % name.encode(), *inside, b"]"]
    return [*pieces, b"}"]
