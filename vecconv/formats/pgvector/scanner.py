"""Reading COPY text of only a key and a vector, which can be done in runs and on threads."""

import re

from vecconv.cells.keys import decode_key
from vecconv.cells.vector_decoder import VectorDecoder
from vecconv.core.batch import Array, Schema
from vecconv.core.errors import counted
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.options import ReadOptions
from vecconv.formats.pgvector.fields import cell_of, fields_of
from vecconv.formats.support.scanning import BadRow, Scanned, Scanner, line_at
from vecconv.kernels import active
from vecconv.kernels.interface import Cut, Run
from vecconv.streams.text import as_transcoded, utf8_errors

_UNESCAPED = "keys whose backslashes were read as PostgreSQL's escapes (--from tsv keeps them)"
_PLAIN_HEAD = {True: re.compile(rb"([^\t\n\\]*+)\t\["), False: re.compile(rb"()\[")}
_PLAIN_VALUES = re.compile(rb"([^\]]*+)\]\r?\n")


class CopyScanner(Scanner):
    suffix = b"\n"

    def __init__(self, schema: Schema, options: ReadOptions, may_be_tsv: bool) -> None:
        super().__init__(schema.dim, options)
        self._may_be_tsv = may_be_tsv
        self._keyed = schema.has_keys
        self._errors = utf8_errors(options)
        self._for_keys = as_transcoded(options)
        self._decoder = VectorDecoder("", schema.dim, schema.dtype, exact=self.exact)

    def cut(self, data: memoryview) -> Cut:
        return active.kernel.cut_lines(data)

    def run(self, data: memoryview, out: Array) -> Run:
        head_at, parse = _PLAIN_HEAD[self._keyed].match, active.kernel.parse_values
        keys, at, exact = [], 0, self.exact
        for row in out:
            head = head_at(data, at)
            if not head or len(head[1]) > MAX_KEY_BYTES:
                break
            values = _PLAIN_VALUES.match(data, head.end())
            if not values or b"\n" in values[1] or not parse(values[1], row, b",", b".", exact):
                break
            keys.append(head[1])
            at = values.end()
        return len(keys), at, b"\n".join(keys), False

    def decode_keys(self, raw: bytes) -> list[str] | None:
        return raw.decode("utf-8", self._errors).split("\n") if self._keyed else None

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        line = line_at(data, at)
        used, fields = len(line), fields_of(line)
        if not fields:
            return Scanned(used, is_row=False)
        if len(fields) != 1 + self._keyed:
            wanted = "a key, a TAB and a vector" if self._keyed else "a vector alone"
            raise BadRow(f"expected {wanted}, found {counted(len(fields), 'column')}", used)
        try:
            self._decoder.decode_into(cell_of(fields[-1]), out)
            key = decode_key(cell_of(fields[0]), None, self._for_keys) if self._keyed else None
        except ValueError as error:
            raise BadRow(str(error), used) from None
        is_unescaped = self._keyed and self._may_be_tsv and cell_of(fields[0]) != fields[0]
        return Scanned(used, key, remark=_UNESCAPED if is_unescaped else None)
