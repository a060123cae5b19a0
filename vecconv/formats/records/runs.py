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
from vecconv.formats.records.rows import ERRORS, GOOD_STATUSES, STATUS, RecordReader
from vecconv.formats.records.sample import EACH, Path
from vecconv.formats.records.syntax import has_long_number, parse_json
from vecconv.formats.support.chunk_parser import Parsed
from vecconv.kernels import active
from vecconv.kernels.interface import ONLY_ITEM


class RunReader:
    """Workers share it, so it keeps no state."""

    def __init__(
        self, reader: RecordReader, by_lines: bool, options: ReadOptions, in_base64: bool = False
    ) -> None:
        self._reader, self._layout = reader, reader.layout
        self._by_lines, self._options, self._in_base64 = by_lines, options, in_base64
        path = reader.layout.vector
        self._to_item = path[: path.index(EACH) + 1] if EACH in path else ()
        self._path = tuple(
            ONLY_ITEM if n is None else n.encode(errors="surrogatepass") for n in path
        )

    def read(
        self, data: memoryview, parsed: Parsed, first_fields: list[dict[str, Any]] | None = None
    ) -> tuple[int, int, bool]:
        """The run's rows and bytes, and whether they were added to `parsed`.

        With `first_fields`, which each record gets before its own, it is all of them or none.
        """
        rows, used, rest, ordinary = active.kernel.read_objects(
            data,
            parsed.block[parsed.rows :],
            self._path,
            self._by_lines,
            keeps_digits(self._options),
            self._in_base64,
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
        if is_taken := self._add(_Cells({(): records}), parsed):
            parsed.ordinary &= ordinary
        return rows, used, is_taken

    def read_packed(
        self, texts: list[bytes], decoder: VectorDecoder, parsed: Parsed
    ) -> Array | None:
        """The vectors of records that each have one as a string, if they were added to `parsed`."""
        faults: Faults = {}
        try:
            cells = _Cells({(): [parse_json(text, self._options) for text in texts]})
        except (ValueError, RecursionError):
            return None
        if set(map(type, strings := cells[self._layout.vector])) != {str}:
            return None
        vectors = decoder.decode(strings, faults)
        if faults or not self._add(cells, parsed):
            return None
        parsed.ordinary = False
        return vectors

    def _add(self, cells: "_Cells", parsed: Parsed) -> bool:
        """All but their vectors."""
        layout, to_item = self._layout, self._to_item
        if to_item and not self._have_one_good_item(cells):
            return False
        keys = self._keys(cells[layout.key]) if layout.key else []
        if keys is None or self._may_be_sparse(cells):
            return False
        parsed.keys += keys
        for name, path in layout.columns.items():
            parsed.columns[name] += cells[path]
        if not all(all(map(n.issuperset, cells[path])) for path, n in layout.known.items()):
            late = map(self._reader.late_fields, cells[()], cells[to_item])
            parsed.found += [(row, some) for row, some in enumerate(late, parsed.rows) if some]
        parsed.rows += len(cells[()])
        return True

    def _have_one_good_item(self, cells: "_Cells") -> bool:
        indexes = cells[(*self._to_item, "index")] if self._layout.is_indexed else ()
        if any(indexes) or not {int, type(None)}.issuperset(map(type, indexes)):
            return False
        if self._layout.is_batch and (
            any(any(cells[path]) for path in ERRORS)
            or not all(map(GOOD_STATUSES.__contains__, cells[STATUS]))
        ):
            return False
        return None not in cells[self._to_item]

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

    def _may_be_sparse(self, cells: "_Cells") -> bool:
        *parent, name = self._layout.vector
        around = cells[tuple(parent)] if name == "values" else ()
        return not all(map(wrappers.ANY_PLACES.isdisjoint, around))


def _are_apart(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys().isdisjoint(second)


class _Cells(dict[Path, list[Any]]):
    """Those of the records at any path, each found once. A list on the way must have one item."""

    def __missing__(self, path: Path) -> list[Any]:
        values, name = self[path[:-1]], path[-1]
        if name is EACH:
            cells = [v[0] if type(v) is list and len(v) == 1 else None for v in values]
        else:
            try:
                cells = list(map(dict.get, values, repeat(name)))
            except TypeError:
                cells = [value.get(name) if type(value) is dict else None for value in values]
        return self.setdefault(path, cells)
