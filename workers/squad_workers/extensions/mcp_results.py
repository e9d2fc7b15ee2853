"""Everything that an MCP tool returns, as a model can take it: text, images and PDFs, and words for the rest."""

import base64
import json
from contextlib import suppress

from mcp import types

from squad.core import limits, media
from squad.core.attachments import TEXT, Attached
from squad.core.errors import InvalidInputError
from squad.core.tool import ERROR_PREFIX, Text, ToolResult


def as_result(tool: str, result: types.CallToolResult) -> ToolResult:
    """Decoding images takes a while, so call it off the event loop."""
    texts: list[str] = []
    files: list[Attached] = []
    for block in result.content:
        part = _part(block, f"image {len(files) + 1}", has_room=len(files) < limits.ATTACHED_FILES)
        texts.append(part if isinstance(part, str) else part.caption)
        files += [] if isinstance(part, str) else [part]
    if result.structured_content is not None and not _is_repeated(result.structured_content, texts):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts)
    if result.is_error:
        text = ERROR_PREFIX + (text or f"{tool} failed, and did not say why.")
    return ToolResult((Text(text), *files), ok=not result.is_error)


def _part(block: types.ContentBlock, name: str, *, has_room: bool) -> str | Attached:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _binary(name, block.data, block.mime_type, has_room)
        case types.AudioContent():
            return f"[Audio that you cannot hear: {_described(block.data, block.mime_type)}.]"
        case types.ResourceLink():
            size = None if block.size is None else f"{block.size:,} bytes"
            details = filter(None, [block.title or block.name, block.mime_type, size, block.description])
            return f"[Link to {block.uri}: {'; '.join(details)}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[Resource {resource.uri}:]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return _binary(str(resource.uri), resource.blob, resource.mime_type, has_room)
    return f"[Left out: {block.type} content.]"


def _binary(name: str, encoded: str, media_type: str | None, has_room: bool) -> str | Attached:
    left_out = f"[You cannot see {name} ({_described(encoded, media_type)})"
    if not has_room:
        return f"{left_out}: a result holds at most {limits.ATTACHED_FILES} files.]"
    try:
        # Some servers send a data URL, or leave out the padding.
        file = media.attached(name, base64.b64decode(encoded.rpartition(",")[2] + "=="))
    except InvalidInputError as error:
        return f"{left_out}: {error}]"
    except ValueError:
        return f"{left_out}: it is not valid base64.]"
    return f"[Resource {name}:]\n{file.blob.data.decode()}" if file.attachment["media_type"] == TEXT else file


def _described(encoded: str, media_type: str | None) -> str:
    return f"{media_type or 'unknown type'}, {len(encoded.rstrip('=')) * 3 // 4:,} bytes"


def _is_repeated(structured: object, texts: list[str]) -> bool:
    """Most servers also send it as text. Python's SDK wraps a value in `result`, and sends a list item by item."""
    values = [_parsed(text) for text in texts]
    forms = [*texts, *values, texts, values]
    return structured in forms or structured in [{"result": form} for form in forms]


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
