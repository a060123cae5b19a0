"""Runs of regular records: the kernel converts their vectors, and orjson parses all the rest.

A run gives what `RecordReader` would, column by column. If one of its records might be a bad row or
worth a warning, the whole run is left to `RecordReader`.
"""

from contextlib import suppress
from itertools import repeat
from typing import Any

import orjson

from vecconv.cells import wrappers
from vecconv.cells.bad_rows import Faults
from vecconv.cells.keys import decode_keys, id_in
from vecconv.cells.numbers import keeps_digits
from vecconv.core.options import ReadOptions
from vecconv.formats.records.rows import RecordReader
from vecconv.formats.records.sample import Path
from vecconv.formats.records.syntax import has_long_number, parse_json
from vecconv.formats.support.chunk_parser import Parsed
from vecconv.kernels import active


class RunReader:
    """Workers share it, so it keeps no state."""

    def __init__(self, reader: RecordReader, by_lines: bool, options: ReadOptions) -> None:
        self._reader, self._layout = reader, reader.layout
        self._by_lines, self._options = by_lines, options
        self._path = tuple(
            str(name).encode(errors="surrogatepass") for name in reader.layout.vector
        )

    def read(self, data: memoryview, parsed: Parsed) -> tuple[int, int, bool]:
        """The run's rows and bytes, and whether they were added to `parsed`."""
        layout, out = self._layout, parsed.block[parsed.rows :]
        rows, used, rest, finite = active.kernel.read_objects(
            data, out, self._path, self._by_lines, keeps_digits(self._options)
        )
        if not rows:
            return 0, 0, True
        try:
            records = self._records(rest)
        except (ValueError, RecursionError):
            return rows, used, False
        keys = self._keys(_cells(records, layout.key)) if layout.key else []
        if keys is None or self._may_be_sparse(records):
            return rows, used, False
        parsed.keys += keys
        for name, path in layout.columns.items():
            parsed.columns[name] += _cells(records, path)
        if not all(all(map(n.issuperset, _cells(records, p))) for p, n in layout.known.items()):
            late = (self._reader.late_fields(fields, None) for fields in records)
            parsed.found += [(row, some) for row, some in enumerate(late, parsed.rows) if some]
        parsed.rows += rows
        parsed.finite &= finite
        return rows, used, True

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


def _cells(values: list[Any], path: Path) -> list[Any]:
    for name in path:
        try:
            values = list(map(dict.get, values, repeat(name)))
        except TypeError:
            values = [value.get(name) if type(value) is dict else None for value in values]
    return values
