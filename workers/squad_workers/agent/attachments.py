"""Shows a model the files that are attached to its messages, or tells it in words why it cannot see them."""

import base64
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from squad.core import limits
from squad.core.attachments import PDF, TEXT, Attachment
from squad.core.messages import Message, attachments_of, with_attachments
from squad_workers.agent.model import Failure, Model, ModelError, Reply, Request

# Providers count a picture in many ways. A budget reserves this many times our guess.
_MOST_PER_GUESS = 4
_MESSAGES_SUSPECTED = 4
_NO_ROOM = "it does not fit your context"
_CROWDED_OUT = "one request cannot hold it beside the newer files"
_REFUSED = "the model's provider refused it"
_ABOUT_MEDIA = re.compile(r"image|vision|multimodal|\bpdf\b", re.IGNORECASE)


class Sight(NamedTuple):
    images: bool = True
    pdfs: bool = True


def tokens_attached(messages: Sequence[Message]) -> tuple[int, int]:
    """A best guess, and the most."""
    files = [file for message in messages for file in attachments_of(message)]
    most = sum(_MOST_PER_GUESS * file["tokens"] for file in files)
    return sum(file["tokens"] for file in files), most


def fitted(messages: list[Message], room: float, *, together: bool = True) -> list[Message]:
    """With words in place of the files that do not fit in so many tokens: for all the messages, or for each."""
    shown, tokens = [], room
    for message in messages:
        kept, notes, tokens = [], [], tokens if together else room
        for file in attachments_of(message):
            if file["tokens"] <= tokens:
                tokens -= file["tokens"]
                kept.append(file)
            else:
                notes.append(_not_shown(file, _NO_ROOM))
        if notes:
            message = with_attachments(message, kept) | {"content": "\n".join([message["content"], *notes])}
        shown.append(message)
    return shown


def _not_shown(file: Attachment, why: str) -> str:
    return f"[You cannot see {file['name']}: {why}. Do not guess what it holds, and say so if you needed it.]"


@dataclass
class Showing:
    """Turns the content of each message with attachments into a list of parts, in OpenAI's chat format."""

    model: Model
    sight: Sight
    read_blob: Callable[[str], Awaitable[bytes]]
    announce: Callable[[str, str], Awaitable[None]]
    _refused: set[str] = field(default_factory=set)
    _announced: set[str] = field(default_factory=set)
    _parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    _shown: dict[int, tuple[Message, list[str | None], Message]] = field(default_factory=dict)
    """By a stored message's `id`. An unchanged message stays the same object, which a wire translates only once."""

    async def complete(self, request: Request) -> Reply:
        if not any(map(attachments_of, request.messages)):
            return await self.model.complete(request)
        hidden = self._hidden(request.messages)
        try:
            return await self._ask(request, hidden)
        except ModelError as error:
            if not _may_be_about_a_file(error):
                raise
            refusal = error
        # A file that the provider cannot take would otherwise fail every later request too.
        for suspects in _suspects(request.messages, hidden):
            try:
                reply = await self._ask(request, hidden | dict.fromkeys(suspects, _REFUSED), refusal)
            except ModelError as error:
                if not _may_be_about_a_file(error):
                    raise
            else:
                self._refused |= suspects
                return reply
        raise refusal

    async def _ask(self, request: Request, hidden: Mapping[str, str], refusal: ModelError | None = None) -> Reply:
        earlier, self._shown = self._shown, {}
        messages = list(request.messages)
        for index, message in enumerate(messages):
            if files := attachments_of(message):
                reasons = [hidden.get(file["digest"]) for file in files]
                known = earlier.get(id(message))
                messages[index] = known[2] if known and known[1] == reasons else await self._with_parts(message, hidden)
                self._shown[id(message)] = (message, reasons, messages[index])
        files = [file for message in request.messages for file in attachments_of(message)]
        needed = {file["digest"] for file in files} - hidden.keys()
        self._parts = {digest: part for digest, part in self._parts.items() if digest in needed}
        reply = await self.model.complete(replace(request, messages=messages))
        news = {file["digest"]: file for file in files if file["digest"] in hidden.keys() - self._announced}
        if news:
            self._announced.update(news)
            told = " ".join(f"The model was not shown {file['name']}: {hidden[each]}." for each, file in news.items())
            await self.announce("file_not_shown", f"{told} {refusal or ''}".strip())
        return reply

    def _hidden(self, messages: Sequence[Message]) -> dict[str, str]:
        """Why each file that is left out is, by its digest. The newest are the last to go."""
        hidden: dict[str, str] = {}
        shown, size, pages = set(), 0, 0
        for file in (file for message in reversed(messages) for file in attachments_of(message)):
            digest, kind = file["digest"], file["media_type"]
            if kind == TEXT:
                continue
            if not (self.sight.pdfs if kind == PDF else self.sight.images):
                hidden[digest] = f"this model does not take {'PDFs' if kind == PDF else 'images'}"
            elif digest in self._refused:
                hidden[digest] = _REFUSED
            elif size + file["size"] > limits.ATTACHED_BYTES or pages + file["pages"] > limits.PDF_PAGES:
                if digest not in shown:
                    hidden[digest] = _CROWDED_OUT
            else:
                size, pages = size + file["size"], pages + file["pages"]
                shown.add(digest)
        return hidden

    async def _with_parts(self, message: Message, hidden: Mapping[str, str]) -> Message:
        parts = [_text(message["content"])]
        for file in attachments_of(message):
            if why := hidden.get(file["digest"]):
                parts.append(_text(_not_shown(file, why)))
            elif message["role"] == "tool":  # Its text names the file.
                parts.append(await self._part(file))
            else:
                parts += [_text(f"[Attached: {file['name']}]"), await self._part(file)]
        # Servers for models that read only text may take no list at all.
        is_text = all(part["type"] == "text" for part in parts)
        content = "\n\n".join(part["text"] for part in parts) if is_text else parts
        return with_attachments(message, []) | {"content": content}

    async def _part(self, file: Attachment) -> dict[str, Any]:
        if file["digest"] not in self._parts:
            self._parts[file["digest"]] = _as_part(file, await self.read_blob(file["digest"]))
        return self._parts[file["digest"]]


def _as_part(file: Attachment, data: bytes) -> dict[str, Any]:
    if file["media_type"] == TEXT:
        return _text(data.decode() if data.strip() else "[The file is empty.]")
    url = f"data:{file['media_type']};base64,{base64.b64encode(data).decode()}"
    if file["media_type"] == PDF:
        # Some providers go by the name's ending, and some refuse most punctuation.
        stem = re.sub(r"[^A-Za-z0-9]+", "-", file["name"].rpartition("/")[2].removesuffix(".pdf")).strip("-")
        return {"type": "file", "file": {"filename": f"{stem or 'document'}.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _suspects(messages: Sequence[Message], hidden: Mapping[str, str]) -> list[frozenset[str]]:
    """The digests to leave out in each further try. A refusal costs nothing, so begin with those that lose least."""
    pictures = [
        frozenset(file["digest"] for file in attachments_of(message) if file["media_type"] != TEXT).difference(hidden)
        for message in reversed(messages)
    ]
    groups = [group for group in pictures if group]
    older, every = frozenset[str]().union(*groups[1:]), frozenset[str]().union(*groups)
    return [each for each in dict.fromkeys([*groups[:_MESSAGES_SUSPECTED], older, every]) if each]


def _may_be_about_a_file(error: ModelError) -> bool:
    """Local servers answer 500 to an image that their model cannot take, and OpenRouter answers 404."""
    if error.status == 413 or (error.failure is Failure.REFUSED and error.status in (400, 415, 422)):
        return True
    _, _, cause = str(error).partition(": ")  # The model's own name may hold one of the words.
    return (
        error.failure is not Failure.OVERFLOW and error.status in (None, 404, 500) and bool(_ABOUT_MEDIA.search(cause))
    )
