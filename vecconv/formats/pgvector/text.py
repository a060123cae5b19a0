"""PostgreSQL's COPY text for a key and a pgvector column: `key<TAB>[1,2.5]` on each line."""

import codecs
import re
from collections.abc import Iterable

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import counted, show
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.limits import MAX_KEY_BYTES, MAX_ROW_BYTES
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.numbers import CR_ALONE, RowFrames, values_problem, write_rows
from vecconv.formats.support.scanning import (
    BadRow,
    Scan,
    Scanner,
    Step,
    check_dim,
    estimate_rows,
    line_at,
    text_dtype,
)
from vecconv.kernels import active
from vecconv.kernels.interface import Cut, Run
from vecconv.streams.text import as_utf8, peek_text, utf8_errors

EXPORT_ADVICE = "export with COPY (SELECT key::text, embedding FROM ...)"

_UNESCAPED = "keys whose backslashes were read as PostgreSQL's escapes (--from tsv keeps them)"
_NULL = rb"\N"
_END_OF_DATA = rb"\."
_LETTERS = dict(zip(b"bfnrtv", b"\b\f\n\r\t\v", strict=True))
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))", re.DOTALL)
_ESCAPED = {
    ord("\\"): r"\\",
    0xFEFF: r"\357\273\277",  # at the start of a file it would pass for a byte order mark
    **{code: f"\\{letter:c}" for letter, code in _LETTERS.items()},
}
_NEEDS_ESCAPE = re.compile("[\\\\\b-\r\ufeff]")
_PLAIN_HEAD = {True: re.compile(rb"([^\t\n\\]*+)\t\["), False: re.compile(rb"()\[")}
_PLAIN_VALUES = re.compile(rb"([^\]]*+)\]\r?\n")
# PostgreSQL prints no spaces, which tells its lists from those that Python prints.
_FIRST_VECTOR = re.compile(
    rb"(?:[^\t\n]*+\t\\N\r?\n|\\N\r?\n)*+((?:[^\t\n]*+\t)*?)\[[-+.\deE,]++(?:\] *([\t\r\n]|\Z)|\Z)"
)
# Only at the end of a line: keys such as [CLS] have brackets too.
_VECTOR_FIELD = re.compile(rb"(?m)(?:^|\t) *+\[([^\]\[\n]++)\] *+(?=\r?\n)")


def _unescape(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = escape.groups()
    if other:
        return bytes([_LETTERS.get(other[0], other[0])])
    return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])


class _CopyScanner(Scanner):
    suffix = b"\n"

    def __init__(self, schema: Schema, options: ReadOptions, may_be_tsv: bool) -> None:
        super().__init__(schema.dim, options)
        self._may_be_tsv = may_be_tsv
        self._keyed = schema.has_keys
        self._errors = utf8_errors(options)

    def cut(self, data: memoryview) -> Cut:
        return active.kernel.cut_lines(data)

    def run(self, data: memoryview, out: Array) -> Run:
        head_at, parse = _PLAIN_HEAD[self._keyed].match, active.kernel.parse_values
        keys, at = [], 0
        for row in out:
            head = head_at(data, at)
            if not head or len(head[1]) > MAX_KEY_BYTES:
                break
            values = _PLAIN_VALUES.match(data, head.end())
            if not values or b"\n" in values[1] or not parse(values[1], row, b",", b"."):
                break
            keys.append(head[1])
            at = values.end()
        return len(keys), at, b"\n".join(keys), False

    def decode_keys(self, raw: bytes) -> list[str] | None:
        return raw.decode("utf-8", self._errors).split("\n") if self._keyed else None

    def one(self, data: memoryview, at: int, out: Array) -> Step:
        line = line_at(data, at)
        used, fields = len(line), line[:-1].removesuffix(b"\r").split(b"\t")
        if len(fields) == 1 and fields[0].strip(b" ") in (b"", _END_OF_DATA):
            return Step(used, is_row=False)
        if len(fields) != 1 + self._keyed:
            wanted = "a key, a TAB and a vector" if self._keyed else "a vector alone"
            raise BadRow(f"expected {wanted}, found {counted(len(fields), 'column')}", used)
        if _NULL in fields:
            raise BadRow(f"the {'vector' if fields[-1] == _NULL else 'key'} is NULL", used)
        self._parse_vector(fields[-1].strip(b" "), out, used)
        if not self._keyed:
            return Step(used)
        key = _ESCAPE.sub(_unescape, fields[0])
        remark = _UNESCAPED if self._may_be_tsv and key != fields[0] else None
        return Step(used, self.decode_key(key, "utf-8", self._errors, used), remark=remark)

    def _parse_vector(self, field: bytes, out: Array, used: int) -> None:
        if not field.startswith(b"["):
            raise BadRow(f"expected a vector such as [1,2.5], found {show(field)}", used)
        if not field.endswith(b"]"):
            raise BadRow("the vector has no closing ']'; the file may be cut short", used)
        if not active.kernel.parse_values(field[1:-1], out, b",", b"."):
            values = [value.strip() for value in field[1:-1].split(b",")]
            raise BadRow(values_problem(values, self.dim, out.dtype), used)


class CopyFormat(Format):
    """The limits of a `text` and a `vector` column."""

    keys = "optional"
    key_rule = KeyRule(re.compile(r"\0"), "a NUL")
    max_dim = 16_000
    holds_nonfinite = False


class PgvectorText(CopyFormat):
    name = "pgvector"
    description = "PostgreSQL COPY text: key, TAB, [values]"

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        first = _FIRST_VECTOR.match(peek_text(source, options, 1 << 16)[0])
        if not first:
            return Fit.NO
        # With more columns it is claimed only to say so, if no other format reads it.
        return Fit.POSSIBLE if first[1].count(b"\t") > 1 or first[2] == b"\t" else Fit.LIKELY

    def read(self, source: Source, options: ReadOptions) -> Reading:
        data, start = as_utf8(source, options)
        text = _first_rows(data).removeprefix(codecs.BOM_UTF8)
        line = 1
        if options.has_header:
            header, _, text = text.partition(b"\n")
            start, line = start + len(header) + 1, 2
        vectors = list(_VECTOR_FIELD.finditer(text))
        if not vectors:
            problem = f"expected rows that end in a vector such as [1,2.5], found {show(text)}"
            raise source.error(f"{problem}; {EXPORT_ADVICE}", f"line {line}")
        row_start = text.rfind(b"\n", 0, vectors[0].start()) + 1
        place = "line " + str(line + text.count(b"\n", 0, row_start))
        row = text[row_start:].partition(b"\n")[0]
        if b"]\r" in row[:-1]:
            raise source.error(CR_ALONE, place)
        if (columns := row.count(b"\t") + 1) > 2:
            problem = f"expected a key and a vector, found {columns} columns; {EXPORT_ADVICE}"
            raise source.error(problem, place)
        widths = [vector[1].count(b",") + 1 for vector in vectors[:200]]
        schema = Schema(max(widths, key=widths.count), text_dtype(options), columns == 2)
        check_dim(source, schema.dim, place)
        may_be_tsv = source.filename.lower().endswith(".tsv") and not source.format_was_named
        scan = Scan(source, data, _CopyScanner(schema, options, may_be_tsv), schema, start, line)
        return Reading(schema, scan, estimate_rows(source, start, active.kernel.cut_lines(text)))

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        def frames(batch: Batch) -> RowFrames:
            heads = [b"["] * len(batch)
            if (keys := batch.keys) is not None:
                if _NEEDS_ESCAPE.search("".join(keys)):
                    keys = [key.translate(_ESCAPED) for key in keys]
                heads = ("\t[\n".join(keys) + "\t[").encode().split(b"\n")
            return RowFrames(heads, [b"]\n"] * len(batch))

        write_rows(sink, schema, batches, frames, b",")


def _first_rows(data: Source) -> bytes:
    """Enough to hold a few vectors, however wide they are and however many NULLs come first."""
    size = 1 << 16
    while len(text := data.peek(size)) == size:
        if len(_VECTOR_FIELD.findall(text)) >= 3 or size > MAX_ROW_BYTES:
            return text
        size *= 2
    return text + b"\n"
