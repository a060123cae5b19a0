"""Arrays that a pickle spells alike but for their values, as it does a vector for each row.

The machine runs the opcodes of the first. The others are copies of what that made.
"""

import re
from dataclasses import replace
from typing import Any

from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.values import Blob

_MAKERS = {"numpy._core.multiarray._reconstruct", "numpy._core.numeric._frombuffer"}
_OPCODES = 16
"""About so many make one array."""
_PARTS = {b"get": rb"(?:h.|j....)", b"shape": rb"(?:K.|M..|J....)\x85\x94"}
# Protocol 4 makes an empty array and gives it a state; protocol 5 makes it from a buffer.
# With each go the count of its entries in the memo; which of those are the array, its values and
# the tuple that has these; and their place in that tuple.
_SPELLINGS = [
    (re.compile(head % _PARTS, re.DOTALL), re.compile(tail % _PARTS, re.DOTALL), places)
    for head, tail, places in (
        (
            rb"%(get)b%(get)bK\0\x85\x94%(get)b\x87\x94R\x94"
            rb"\(K\x01%(shape)b%(get)b\x89(?:C(.)|B(....))",
            rb"\x94t\x94b",
            (6, 2, 4, 5, 4),
        ),
        (
            rb"%(get)b\((?:C(.)|B(....)|\x96(.{8}))",
            rb"\x94%(get)b%(shape)b%(get)bt\x94R\x94",
            (4, 3, 0, 2, 0),
        ),
    )
]
_LONGEST_TAIL = 32


class RepeatedArrays:
    def __init__(self, file: Blob, memo: list[Any]) -> None:
        self._file, self._memo = file, memo
        self.forget()

    def forget(self) -> None:
        """The same opcodes may now make something else."""
        self._head = self._tail = b""
        self._size = self._first = 0
        self._places: tuple[int, ...] = ()
        self._model: tuple[Any, ...] = ()

    def take(self, data: bytes, at: int, base: int, stack: list[Any]) -> tuple[int, int] | None:
        """If a repeat starts at `at`, it replaces the name on the stack.

        Those after it are taken too, each with any short text before it, as a dict has them.
        Returns their end, and about how many opcodes they have.
        """
        if stack[-1].path not in _MAKERS:
            return None
        size, head, tail, memo = self._size, self._head, self._tail, self._memo
        end = (start := at + len(head)) + size
        if not (
            size
            and data.startswith(head, at)
            and (data.startswith(tail, end) or self._after(data, end, base).startswith(tail))
            and (self._model or self._learn())
        ):
            self._note(data, at, base)
            return None
        like, entries, array_at, values_at, holder_at, before, after = self._model
        source, offset, opcodes = self._file.source, self._file.offset + base, 0
        stack.pop()
        while True:
            values: Any = Blob(source, offset + start, size)
            if type(like.data) is bytes:
                values = data[start:end] if end <= len(data) else values.read()
            stack.append(array := Strided(like.dtype, like.shape, like.strides, values))
            entries[array_at], entries[values_at] = array, values
            entries[holder_at] = (*before, values, *after)
            memo += entries
            at, opcodes = end + len(tail), opcodes + _OPCODES
            has_text = at + 1 < len(data) and data[at] == 0x8C  # SHORT_BINUNICODE
            first = at + 3 + data[at + 1] if has_text else at
            end = (start := first + len(head)) + size
            if not (data.startswith(head, first) and data.startswith(tail, end)):
                return at, opcodes
            if has_text:
                # Bytes that are not UTF-8 are left for the machine to place.
                text = data[at + 2 : first - 1].decode("utf-8", "replace")
                if data[first - 1] != 0x94 or "\ufffd" in text:  # MEMOIZE
                    return at, opcodes
                stack.append(text)
                memo.append(text)

    def _after(self, data: bytes, at: int, base: int) -> bytes:
        if at + _LONGEST_TAIL <= len(data):
            return data[at : at + _LONGEST_TAIL]
        count = min(_LONGEST_TAIL, self._file.size - base - at)
        return self._file.source.read(self._file.offset + base + at, count) if count > 0 else b""

    def _note(self, data: bytes, at: int, base: int) -> None:
        for heads, tails, places in _SPELLINGS:
            if head := heads.match(data, at):
                size = int.from_bytes(head[head.lastindex or 0], "little")
                if tail := tails.match(self._after(data, head.end() + size, base)):
                    self._head, self._tail, self._size, self._model = head[0], tail[0], size, ()
                    self._first, self._places = len(self._memo), places
                return

    def _learn(self) -> bool:
        """From the entries that the noted array left in the memo."""
        count, array_at, values_at, holder_at, place = self._places
        entries = self._memo[self._first : self._first + count]
        like, holder = entries[array_at], entries[holder_at]
        if type(like) is Strided and like.data is entries[values_at] and not like.start:
            around = holder[:place], holder[place + 1 :]
            self._model = replace(like), entries, array_at, values_at, holder_at, *around
        return bool(self._model)
