"""The header of a GGUF file: its tokens, and where its tensors lie.

The library's own reader builds several arrays for each token and trusts every count.
"""

import struct
from dataclasses import dataclass
from typing import Literal

from vecconv.core.errors import VecconvError, show
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.source import Source

_UINT32, _STRING, _ARRAY = 4, 8, 9
_SCALAR_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_MOST_DIMENSIONS = _DEEPEST_ARRAY = 8


@dataclass(frozen=True)
class GgufTensor:
    shape: tuple[int, ...]
    """As NumPy would have it: the file lists the width first."""
    kind: int
    offset: int
    """From the end of the header."""


class GgufHeader:
    def __init__(self, source: Source) -> None:
        self._source, self._file, self._size = source, source.open(), source.size or 0
        self._at = 0
        if (magic := self._bytes(4)) != b"GGUF":
            raise source.error(f"expected GGUF, which starts b'GGUF', found {magic!r}")
        self.order: Literal["<", ">"] = ">" if source.peek(6).endswith(b"\0\0") else "<"
        if (version := self._number("I")) not in (2, 3):
            raise source.error(f"expected GGUF of version 2 or 3, found version {version:,}")
        tensors, entries = self._count(24), self._count(13)
        self.tokens: list[bytes] = []
        self.is_split, self._alignment = False, 32
        for _ in range(entries):
            self._read_entry()
        self.tensors: dict[str, GgufTensor] = {}
        for _ in range(tensors):
            self._read_tensor()
        self.end = self._at + -self._at % self._alignment

    def _read_entry(self) -> None:
        name, kind = self._text(), self._number("I")
        self.is_split |= name == b"split.count"
        if name == b"general.alignment":
            self._alignment = self._number("I")
            if kind != _UINT32 or self._alignment.bit_count() != 1:
                raise self._damaged("its alignment is no power of two")
        elif name == b"tokenizer.ggml.tokens":
            if (kind, self._number("I")) != (_ARRAY, _STRING):
                raise self._damaged("its tokens are not a list of texts")
            self.tokens = [self._text() for _ in range(self._count(8))]
        else:
            self._skip(kind, 1, 0)

    def _read_tensor(self) -> None:
        name = self._text().decode(errors="replace")
        if (dimensions := self._number("I")) > _MOST_DIMENSIONS:
            raise self._damaged(f"the tensor {show(name, 100)} has {dimensions:,} dimensions")
        if name in self.tensors:
            raise self._damaged(f"two tensors are named {show(name, 100)}")
        shape = [self._number("Q") for _ in range(dimensions)]
        self.tensors[name] = GgufTensor(
            tuple(reversed(shape)), self._number("I"), self._number("Q")
        )

    def _skip(self, kind: int, count: int, depth: int) -> None:
        if kind in _SCALAR_BYTES:
            self._pass(count * _SCALAR_BYTES[kind])
        elif kind == _STRING:
            for _ in range(count):
                self._pass(self._number("Q"))
        elif kind == _ARRAY and depth < _DEEPEST_ARRAY:
            for _ in range(count):
                self._skip(self._number("I"), self._count(1), depth + 1)
        else:
            raise self._damaged(f"a value has the unknown type {kind:,}")

    def _text(self) -> bytes:
        if (size := self._number("Q")) > MAX_KEY_BYTES:
            raise self._damaged(f"a name or a token has {size:,} bytes")
        return self._bytes(size)

    def _count(self, least_bytes_each: int) -> int:
        if (count := self._number("Q")) * least_bytes_each > self._size - self._at:
            raise self._cut_short()
        return count

    def _number(self, code: Literal["I", "Q"]) -> int:
        return int(struct.unpack(self.order + code, self._bytes(4 if code == "I" else 8))[0])

    def _bytes(self, count: int) -> bytes:
        if len(data := self._file.read(count)) < count:
            raise self._cut_short()
        self._at += count
        return data

    def _pass(self, count: int) -> None:
        if count > self._size - self._at:
            raise self._cut_short()
        self._at = self._file.seek(self._at + count)

    def _cut_short(self) -> VecconvError:
        problem = "the header runs past the end of the file, which is cut short or damaged"
        return self._source.error(problem, f"byte {self._at}")

    def _damaged(self, problem: str) -> VecconvError:
        return self._source.error(f"the header is damaged: {problem}", f"byte {self._at}")
