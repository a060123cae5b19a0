"""Reading a pickle's bytes in order, and stepping over the long ones."""

from vecconv.core.errors import VecconvError
from vecconv.formats.pickled.values import Blob

_SHORT = 300
"""An opcode with an argument of up to 255 bytes is shorter."""
_FIRST_READ, _LONGEST_READ = 1 << 12, 1 << 20


class Window:
    """`_data` is the part of `file` from `_base` on, and `_at` the place in it."""

    def __init__(self, file: Blob) -> None:
        self.file = file
        self._data, self._base, self._at = b"", 0, 0

    @property
    def position(self) -> int:
        return self._base + self._at

    def error(self, problem: str) -> VecconvError:
        if self.position > self.file.size:
            problem = "the pickle ends early; the file is cut short"
        place = self.file.offset + min(self.position, self.file.size)
        return self.file.source.error(problem, f"byte {place}")

    def skip(self, size: int) -> Blob:
        """The next bytes, unread."""
        start = self.position
        self._at += size
        if self.position > self.file.size:
            raise self.error("")
        return Blob(self.file.source, self.file.offset + start, size)

    def take(self, size: int) -> bytes:
        start, skipped = self._at, self.skip(size)
        return self._data[start : self._at] if self._at <= len(self._data) else skipped.read()

    def _refill(self) -> int:
        """The place in the new data up to which an opcode's short argument is there too."""
        start, left = self.position, self.file.size - self.position
        if left <= 0:
            self._at += 1
            raise self.error("")
        has_jumped = self._at > len(self._data) + _FIRST_READ
        size = (
            _FIRST_READ if has_jumped else min(max(2 * len(self._data), _FIRST_READ), _LONGEST_READ)
        )
        self._data = Blob(self.file.source, self.file.offset + start, min(size, left)).read()
        self._base, self._at = start, 0
        if size < left:
            return size - _SHORT
        self._data += bytes(_SHORT)
        return left

    def _line(self) -> str:
        if self._at + _SHORT > len(self._data):  # the second of two lines
            rest = min(_SHORT, self.file.size - self.position)
            text = Blob(self.file.source, self.file.offset + self.position, max(rest, 0)).read()
        else:
            text = self._data[self._at : self._at + _SHORT]
        if (length := text.find(b"\n")) < 0:
            self._at += _SHORT
            raise ValueError("a name does not end")
        self._at += length + 1
        return text[:length].decode()
