"""The documents of a file, which follow one another or stand in one list."""

from vecconv.formats.documents.text import Text, unexpected


class Series:
    """`first` and `after` give where a document starts, or None at the end of the file."""

    def __init__(self, text: Text, start: int) -> None:
        self._text = text
        at, byte = text.next_byte(start)
        inner, first = text.next_byte(at + 1)
        self._in_list = byte == b"[" and first == b"{"
        self.first = inner if self._in_list else at

    def after(self, end: int) -> int | None:
        text = self._text
        at, byte = text.next_byte(end)
        if byte == b",":
            at, byte = text.next_byte(at + 1)
        elif self._in_list and byte == b"]":
            at, byte = text.next_byte(at + 1)
            if byte not in (b"[", b""):
                raise unexpected(text, at, "the end of the file")
            return text.next_byte(at + 1)[0] if byte else None
        if byte in (b"{", b"["):
            return at
        if byte or self._in_list:
            raise unexpected(text, at, "another document")
        return None
