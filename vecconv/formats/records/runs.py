"""Runs of regular records: the kernel converts their vectors, and orjson parses all the rest.

A run gives what `RecordReader` would, column by column. If one of its records might be a bad row or
worth a warning, the whole run is left to `RecordReader`.
"""

from contextlib import suppress
from itertools import repeat
from operator import or_
from typing import Any

import orjson

from vecconv.cells import wrappers
from vecconv.cells.bad_rows import Faults
from vecconv.cells.keys import decode_keys, id_in
from vecconv.cells.numbers import keeps_digits
from vecconv.cells.vector_decoder import VectorDecoder
from vecconv.core.batch import Array
from vecconv.core.options import ReadOptions
from vecconv.formats.records.rows import RecordReader, refuse_failed_request
from vecconv.formats.records.sample import EACH, Path
from vecconv.formats.records.syntax import has_long_number, parse_json
from vecconv.formats.support.chunk_parser import Parsed
from vecconv.formats.support.scanning import BadRow
from vecconv.kernels import active


class RunReader:
    """Workers share it, so it keeps no state."""

    def __init__(self, reader: RecordReader, by_lines: bool, options: ReadOptions) -> None:
        self._reader, self._layout = reader, reader.layout
        self._by_lines, self._options = by_lines, options
        self._path = tuple(
            str(name).encode(errors="surrogatepass") for name in reader.layout.vector
        )

    def read(
        self, data: memoryview, parsed: Parsed, first_fields: list[dict[str, Any]] | None = None
    ) -> tuple[int, int, bool]:
        """The run's rows and bytes, and whether they were added to `parsed`.

        With `first_fields`, which each record gets before its own, it is all of them or none.
        """
        rows, used, rest, finite = active.kernel.read_objects(
            data,
            parsed.block[parsed.rows :],
            self._path,
            self._by_lines,
            keeps_digits(self._options),
        )
        if not rows:
            return 0, 0, first_fields is None
        try:
            records = self._records(rest)
        except (ValueError, RecursionError):
            return rows, used, False
        if first_fields is not None:
            if rows != len(first_fields) or not all(map(_are_apart, first_fields, records)):
                return rows, used, False
            records = list(map(or_, first_fields, records))
        if is_taken := self._add(records, parsed):
            parsed.finite &= finite
        return rows, used, is_taken

    def read_packed(
        self, texts: list[bytes], decoder: VectorDecoder, parsed: Parsed
    ) -> Array | None:
        """The vectors of records that each have one as a string, if they were added to `parsed`."""
        layout = self._layout
        faults: Faults = {}
        try:
            records = [parse_json(text, self._options) for text in texts]
            cells = _cells(records, layout.vector)
            if set(map(type, cells)) != {str}:
                return None
            for fields in records if layout.is_batch else ():
                refuse_failed_request(fields)
        except (ValueError, RecursionError, BadRow):
            return None
        indexes = _cells(records, (*layout.vector[:-1], "index")) if layout.is_indexed else ()
        if not all(index is None or (type(index) is int and not index) for index in indexes):
            return None
        vectors = decoder.decode(cells, faults)
        if faults or not self._add(records, parsed):
            return None
        parsed.finite = False
        return vectors

    def _add(self, records: list[dict[str, Any]], parsed: Parsed) -> bool:
        """All but their vectors."""
        layout = self._layout
        keys = self._keys(_cells(records, layout.key)) if layout.key else []
        if keys is None or self._may_be_sparse(records):
            return False
        parsed.keys += keys
        for name, path in layout.columns.items():
            parsed.columns[name] += _cells(records, path)
        if not all(all(map(n.issuperset, _cells(records, p))) for p, n in layout.known.items()):
            to_item = (
                layout.vector[: layout.vector.index(EACH) + 1] if EACH in layout.vector else ()
            )
            late = map(self._reader.late_fields, records, _cells(records, to_item))
            parsed.found += [(row, some) for row, some in enumerate(late, parsed.rows) if some]
        parsed.rows += len(records)
        return True

    def _records(self, rest: bytes) -> list[dict[str, Any]]:
        if not has_long_number(rest):
            with suppress(ValueError):
                return list(orjson.loads(b"".join((b"[", memoryview(rest)[:-2], b"]"))))
        return [parse_json(line, self._options) for line in rest.split(b",\n")[:-1]]

    def _keys(self, values: list[Any]) -> list[str] | None:
        faults: Faults = {}
        if type(values[0]) is dict:
            values = list(map(id_in, values))
        if self._layout.integer_keys and set(map(type, values)) != {int}:
            return None
        keys = decode_keys(values, None, self._options, faults)
        return None if faults else keys

    def _may_be_sparse(self, records: list[dict[str, Any]]) -> bool:
        *parent, name = self._layout.vector
        around = _cells(records, tuple(parent)) if name == "values" else ()
        return not all(map(wrappers.ANY_PLACES.isdisjoint, around))


def _are_apart(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys().isdisjoint(second)


def _cells(values: list[Any], path: Path) -> list[Any]:
    """A list on the way must have one item."""
    for name in path:
        if name is EACH:
            values = [v[0] if type(v) is list and len(v) == 1 else None for v in values]
            continue
        try:
            values = list(map(dict.get, values, repeat(name)))
        except TypeError:
            values = [value.get(name) if type(value) is dict else None for value in values]
    return values
