"""The rules for one line of key and values."""

import re

from vecconv.cells.numbers import NUMBER, values_problem
from vecconv.core.batch import Array, DType
from vecconv.core.errors import show
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.options import ReadOptions
from vecconv.formats.support.numbers import LATER_HEADER, is_fraction
from vecconv.formats.support.repeated_header import REPEATED_HEADERS, RepeatedHeader
from vecconv.formats.support.scanning import BadRow, Scanned, Scanner, line_at
from vecconv.formats.text.layout import TextLayout
from vecconv.formats.text.sample import EMPTY_ROW
from vecconv.kernels import active
from vecconv.kernels.interface import Cut, Run
from vecconv.streams.text import utf8_errors

_BLANK_LINE_AT_END = re.compile(rb"(?:\A|\n)(\r?\n)\Z")
_WHITESPACE = re.compile(rb"\s*+")


def _blank_line_before(data: memoryview, at: int) -> int:
    """Its size, or 0 if there is none."""
    match = _BLANK_LINE_AT_END.search(data, max(0, at - 3), at)
    return len(match[1]) if match else 0


def _text(line: bytes) -> str:
    return line.decode("utf-8-sig", "replace").strip()


class TextScanner(Scanner):
    suffix = b"\n"

    def __init__(self, layout: TextLayout, options: ReadOptions) -> None:
        super().__init__(layout.dim, options)
        self._layout = layout
        self._errors = utf8_errors(options)
        self.has_plain_keys = layout.keyed and not layout.key_tail
        names = layout.style.fields(layout.names)
        self._names = RepeatedHeader(layout.names, names[-1]) if names else None

    def cut(self, data: memoryview) -> Cut:
        end, lines = active.kernel.cut_lines(data)
        # A blank line stays with the row after it, whose key it may belong to.
        blank = _blank_line_before(data, end)
        return end - blank, lines - bool(blank)

    def run(self, data: memoryview, out: Array) -> Run:
        layout = self._layout
        run = active.kernel.read_text_lines(
            data, out, MAX_KEY_BYTES, layout.key_end, *layout.style, self.exact
        )
        repeat = self._names.find(data[: run[1]], out[: run[0]]) if self._names else None
        return run if repeat is None else self.run(data[:repeat], out)

    def _unmarked(self, keys: bytes) -> bytes:
        if (tail := self._layout.key_tail) == b'"':
            return re.sub(rb'(?m)^"(.*)"$', rb"\1", keys)
        return keys.replace(tail + b"\n", b"\n") if tail else keys

    def decode_keys(self, raw: bytes) -> list[str] | None:
        raw = self._unmarked(raw)
        return raw.decode("utf-8", self._errors).split("\n")[:-1] if self._layout.keyed else None

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        line = line_at(data, at)
        used, style = len(line), self._layout.style
        if self._names and self._names.matches(line):
            return Scanned(used, _text(line), is_row=False, remark=REPEATED_HEADERS)
        line = line[:-1].rstrip(b" \t\r" + style.separator)
        if EMPTY_ROW.fullmatch(line):
            return Scanned(used, is_row=False)
        parse = active.kernel.parse_values
        split = next((s for s in self._splits(line) if parse(s[1], out, *style, self.exact)), None)
        if split is None:
            counts = LATER_HEADER.fullmatch(line) if self._layout.rows is not None else None
            if counts and int(counts[2]) == self.dim:
                return Scanned(used, _text(line), False, REPEATED_HEADERS, promised=int(counts[1]))
            raise BadRow(self._problem(line, out.dtype), used)
        raw_key, _, by_spaces = split
        if raw_key is None:
            return Scanned(used)
        if not raw_key and _blank_line_before(data, at):
            problem = "a blank line and then a row with no key: the key holds a line break"
            raise BadRow(problem, used, units_back=1)
        raw_key = self._unmarked(raw_key + b"\n")[:-1]
        spaced = by_spaces and (b" " in raw_key or b"\t" in raw_key)
        if spaced and len(fields := style.fields(raw_key)) > 1 and is_fraction(fields[-1]):
            raise BadRow(self._problem(line, out.dtype), used)
        key = self.decode_key(raw_key, "utf-8", self._errors, used)
        return Scanned(used, key, remark="keys with spaces" if spaced else None)

    def _splits(self, line: bytes) -> list[tuple[bytes | None, bytes, bool]]:
        """The ways to part key from values, best first, and whether each went by spaces."""
        key_end = self._layout.key_end
        if not self._layout.keyed:
            return [(None, line, False)]
        if self._layout.key_has_own_end:
            key, found, values = line.rpartition(key_end)
            return [(key, values, False)] if found else []
        if key_end != b" " and key_end in line:
            key, _, values = line.partition(key_end)
            return [(key, values, False)]
        splits: list[tuple[bytes | None, bytes, bool]] = []
        if b"\t" in line:
            key, _, values = line.partition(b"\t")
            splits.append((key, values, False))
        if (start := self._values_start(line)) and line[start - 1] in b" \t":
            key = line[:start].rstrip(b" \t") or line[: start - 1]
            splits.append((key, line[start:], True))
        return splits

    def _values_start(self, line: bytes) -> int:
        separator, count = self._layout.style.separator, self.dim
        if separator != b" ":
            line, count = line.rsplit(separator, count - 1)[0], 1
        pieces = line.rsplit(None, count)
        gap = _WHITESPACE.match(line, len(pieces[0]) if len(pieces) > count else 0)
        return gap.end() if gap else 0

    def _problem(self, line: bytes, dtype: DType) -> str:
        layout = self._layout
        key, values = b"", line
        key_is_marked = layout.key_end != b" " and layout.key_end in line
        if layout.key_has_own_end:
            key, found, values = line.rpartition(layout.key_end)
            if not found:
                return f"expected {show(layout.key_end)} after the key, found {show(line)}"
        elif layout.keyed:
            ends = layout.key_end if key_is_marked else b" \t"
            key, values = (*re.split(b"[%b]" % ends, line, maxsplit=1), b"")[:2]
        if layout.style.separator == b" ":
            fields = re.findall(rb"[^ \t]+", values)
        else:
            fields = [field.strip(b" \t") for field in values.split(layout.style.separator)]
        # Words beyond the width belong to a key with spaces.
        while layout.keyed and not key_is_marked and len(fields) > self.dim and len(key) <= 1000:
            if NUMBER.fullmatch(b"".join(layout.style.fields(fields[0]))):
                break
            key += b" " + fields.pop(0)
        if layout.style.point != b".":
            if pointed := next((field for field in fields if b"." in field), None):
                return f"found {show(pointed)}, but the other values have decimal commas, no points"
            fields = [b"".join(layout.style.fields(field)) for field in fields]
        problem = values_problem(fields, self.dim, dtype)
        if layout.keyed:
            return f"{problem} after the key {show(key)}"
        if fields and not NUMBER.fullmatch(fields[0]):
            problem += "; if each row starts with a key, pass --from glove"
        return problem
