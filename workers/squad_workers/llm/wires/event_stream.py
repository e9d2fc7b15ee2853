"""Splits a response into its server-sent events."""


class EventStream:
    """It goes by the first character and not by the content type, because some servers label a stream as JSON."""

    def __init__(self) -> None:
        self.is_document: bool | None = None
        """Whether the response is no stream but one document, which then counts as its only event."""
        self._unfinished: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, block: bytes) -> list[bytes]:
        """The data of each event that `block` completes, without comments. An empty block is the end."""
        if self.is_document is None and (start := block.lstrip()):
            self.is_document = start.startswith((b"{", b"[", b"<"))
        self._unfinished.append(block)
        if self.is_document:
            return [] if block else [b"".join(self._unfinished)]
        if block and b"\n" not in block:
            return []
        *lines, rest = b"".join(self._unfinished).split(b"\n")
        self._unfinished = [rest] if rest else []
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif not line.strip():
                if any(self._data):
                    events.append(b"\n".join(self._data))
                self._data = []
        return events
