"""The line of column names, where it comes again because `cat` has joined several files."""

import codecs
import re

from vecconv.core.batch import Array

REPEATED_HEADERS = "repeats of the header that were skipped"
_DECIMAL = re.compile(rb"-?\d{1,30}(?:\.\d++)?")


class RepeatedHeader:
    def __init__(self, line: bytes, last_name: bytes) -> None:
        """`last_name` is that of the last value."""
        self.line = line.rstrip(b" \t\r\n")
        self._last_value = float(last_name) if _DECIMAL.fullmatch(last_name) else None

    def matches(self, line: bytes) -> bool:
        return line.removeprefix(codecs.BOM_UTF8).rstrip(b" \t\r\n") == self.line

    def find(self, lines: memoryview, rows: Array) -> int | None:
        """Where it starts in `lines`, which the kernel took for `rows`: names can be numbers."""
        if self._last_value is None or rows.dtype.type(self._last_value) not in rows[:, -1]:
            return None
        at = 0
        for line in bytes(lines).split(b"\n"):
            if self.matches(line):
                return at
            at += len(line) + 1
        return None
