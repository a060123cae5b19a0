"""Reading an output back, and comparing it with what its writer was given."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from xxhash import xxh3_128

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import ArrowColumn, Column, values_of
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.format import Format
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.core.source import Source
from vecconv.formats.support.arrow_shredding import printed_cells, utf8_cells
from vecconv.formats.support.json_cells import json_text
from vecconv.formats.vecl.columns.json_values import json_line
from vecconv.kernels.interface import Bytes
from vecconv.numeric.dtypes import all_finite, cast, holds_exactly
from vecconv.numeric.quantize import dequantize
from vecconv.reading.described import read_described
from vecconv.reading.key_file import with_key_file
from vecconv.reading.meta_file import MetaFile
from vecconv.reading.one_file import read_source
from vecconv.streams.file_sets import FileSet
from vecconv.streams.inputs import open_source
from vecconv.streams.side_files import COLUMNS, KEYS, META
from vecconv.writing.target import Target


class Fingerprint:
    """Hashes of a table's contents, which do not depend on how it is cut into batches."""

    def __init__(
        self, schema: Schema, format: Format, is_beside: Callable[[str], bool] = lambda name: False
    ) -> None:
        self.is_beside = is_beside
        self.schema, self._format, self._rows = schema, format, 0
        exact = schema.scaled or holds_exactly(np.dtype(np.float32), schema.dtype)
        self.dtype = np.dtype(np.float32 if exact else np.float64)
        self._keys, self._values = xxh3_128(), xxh3_128()
        self._columns: dict[str, xxh3_128] = defaultdict(xxh3_128)
        self._places: dict[str, xxh3_128] = defaultdict(xxh3_128)

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.add(batch)
            yield batch

    def add(self, batch: Batch) -> None:
        if self.schema.has_keys and batch.keys:
            # No UTF-8 has the byte 0xFF.
            self._keys.update(b"\xff".join(map(str.encode, batch.keys)) + b"\xff")
        values = batch.vectors if batch.scales is None else dequantize(batch.vectors, batch.scales)
        values = cast(values, self.dtype)
        if not (batch.known_finite or all_finite(values)):  # text keeps no NaN's payload
            values = np.where(np.isnan(values), self.dtype.type("nan"), values)
        self._values.update(values.data)
        for name, column in batch.columns.items():
            rows, sizes, texts = self._cells(name, column)
            self._places[name].update(np.column_stack((rows + self._rows, sizes)).data)
            for text in texts:
                self._columns[name].update(text)
        self._rows += len(batch)

    def _cells(self, name: str, column: Column) -> tuple[Array, Array, Iterable[Bytes]]:
        """Their rows, their sizes and their bytes. Nulls are left out, as a batch may lack them."""
        rows, null = np.arange(len(column), dtype=np.int64), b"null"
        if self.is_beside(name) or str(self._printed.get(name)) not in ("string", "large_string"):
            cells = list(self._texts(name, column))
        elif isinstance(column, ArrowColumn) and all(parts := list(map(utf8_cells, column.chunks))):
            lengths, texts = zip(*filter(None, parts), strict=True)
            return rows, np.concatenate(lengths), texts
        else:
            cells, null = list(map(self._as_utf8, values_of(column))), b"\xffnull"
        if null in cells:
            rows = rows[[cell != null for cell in cells]]
            cells = [cell for cell in cells if cell != null]
        return rows, np.fromiter(map(len, cells), np.int64, len(cells)), [b"".join(cells)]

    def _as_utf8(self, cell: Any) -> bytes:
        if type(cell) is not str:
            if not (text := self._as_printed(cell)).startswith(b'"'):
                return b"\xff" + text
            cell = json.loads(text)
        return str.encode(cell, errors="surrogatepass")

    def _texts(self, name: str, column: Column) -> Iterable[bytes]:
        if self.is_beside(name):
            return map(json_line, values_of(column))
        if name not in self._printed:
            return map(json_text, map(self._format.stored_cell, values_of(column)))
        if isinstance(column, ArrowColumn):
            chunks = [cells for cells in map(printed_cells, column.chunks) if cells is not None]
            if len(chunks) == len(column.chunks):
                return chain.from_iterable(chunks)
        return map(self._as_printed, values_of(column))

    def _as_printed(self, cell: Any) -> bytes:
        """The kernel's text for any cell that it prints, as batches are not cut alike."""
        with suppress(ValueError, TypeError):
            if orjson.loads(text := orjson.dumps(cell)) == cell:
                return text
        return json_text(self._format.stored_cell(cell))

    @cached_property
    def _printed(self) -> dict[str, Any]:
        """The columns of JSON's types, which need not become Python's values."""
        types = self.schema.column_types if self._format.keeps_json_cells else {}
        return {n: kind for n, kind in types.items() if printed_cells(pyarrow().nulls(1, kind))}

    def _digest(self, name: str) -> bytes:
        return self._places[name].digest() + self._columns[name].digest()

    def facts(self, schema: Schema) -> dict[str, object]:
        names = dict.fromkeys((*schema.columns, *self._places))
        return {
            "width": schema.dim,
            "row count": self._rows,
            "keys": self._keys.digest(),
            "values": self._values.digest(),
            **{f"column {show(name, 200)}": self._digest(name) for name in names},
        }


def reading_as_written(schema: Schema, has_key_file: bool, target: Target) -> dict[str, Any]:
    """The read options that leave nothing of the output's layout to be guessed."""
    names, understood = target.options, target.file_format.options
    has_own_keys = schema.has_keys and not has_key_file
    options = {
        "has_header": False if names.header is False else None,
        "key": (names.key_name if has_own_keys else "") if "key" in understood else None,
        "vector": names.vector_name if "vector" in understood else None,
    }
    return {name: value for name, value in options.items() if value is not None}


def verify(
    written: FileSet, given: Fingerprint, meta: MetaFile | None, target: Target
) -> tuple[str, ...]:
    """Raises an error for any difference, and returns what it could not check."""
    layout = reading_as_written(given.schema, KEYS in written.sides, target)
    options, format = ReadOptions(dtype=given.dtype, **layout), target.file_format
    found, path = Fingerprint(given.schema, format, given.is_beside), written.read_back()
    failure = f"{target.name}: --verify failed, so nothing was written"
    assert path is not None
    try:
        with Context(Notes(target.name, quiet=True)) as context:
            sides = {
                ending: context.enter(open_source(Location.input(side.read_back() or "")))
                for ending, side in written.sides.items()
            }
            source = _open_staged(path, target, context)
            source.written_as = given.schema
            if meta is None:
                reading = _read(source, format.name, options, context)
            elif (stored := MetaFile.read(sides[META])) != meta:
                raise VecconvError("read back, it differs in its description")
            else:
                columns = sides.get(COLUMNS)
                _, reading = read_described(
                    source, stored, columns, None, options, context, context
                )
            reading = with_key_file(reading, sides.get(KEYS), options)
            for batch in reading.batches:
                found.add(batch)
    except VecconvError as error:
        raise VecconvError(f"{failure}: {str(error).removeprefix(f'{path}: ')}") from None
    wanted, read = given.facts(given.schema), found.facts(reading.schema)
    is_described = meta is not None or format.holds_metadata
    for name, text in given.schema.description.metadata.items() if is_described else ():
        fact = f"metadata {show(name, 200)}"
        wanted[fact], read[fact] = text, reading.schema.metadata.get(name)
    if differing := [fact for fact in wanted | read if wanted.get(fact) != read.get(fact)]:
        raise VecconvError(f"{failure}: read back, it differs in its {' and '.join(differing)}")
    return not_read_back(given.schema, reading.schema.with_marks_read())


def not_read_back(given: Schema, found: Schema) -> tuple[str, ...]:
    """The stated items of the description that the output does not confirm."""
    own = given.description
    entries = [name for name, text in own.metadata.items() if found.metadata.get(name) != text]
    types = [
        name for name, kind in own.column_types.items() if found.column_types.get(name) != kind
    ]
    items = {
        "the metric": own.metric not in (None, found.metric),
        f"the metadata {listed(entries)}": entries,
        f"the types of the columns {listed(types)}": types,
    }
    return tuple(item for item, is_open in items.items() if is_open)


def not_covered(given: Schema, report: Report, target: Target, context: Context) -> tuple[str, ...]:
    """Of all that came to be written, what was not read back and found the same."""
    dropped = [name for name in given.columns if name not in report.columns]
    items = {
        **dict.fromkeys(report.not_verified, True),
        f"the columns {listed(dropped)}": dropped,
        "the rows that were there before": target.store
        and context.rows_before_append
        and not target.options.sync,
        "the index": target.options.index,
        "the upload": target.location.is_remote and not target.store,
        "the files that steps wrote": context.side_outputs,
    }
    return tuple(item for item, is_open in items.items() if is_open)


def is_misread(written: Path, schema: Schema, target: Target) -> bool:
    """Some tables look like others once written: a matrix of width 2, keys that are numbers."""
    if target.file_format.reads_by_seeking:
        return False  # these start with a magic number, and unpacking one to look would take long
    try:
        with Context(Notes(target.name, quiet=True)) as context:
            reading = _read(_open_staged(written, target, context), None, ReadOptions(), context)
    except VecconvError:
        return True
    found, same_format = reading.schema, reading.origin.format is target.file_format
    name = (target.options.key_name or "").strip()
    same_shape = found.rows in (None, schema.rows) and found.dim == schema.dim
    same_text = same_format or not target.file_format.has_own_escapes
    if same_format and schema.has_keys and name and (found.key_name or "").strip() != name:
        return True
    return not (same_shape and same_text and found.has_keys == schema.has_keys)


def _open_staged(path: Path, target: Target, context: Context) -> Source:
    source = context.enter(open_source(Location.input(path), context.notes))
    source.filename = target.filename
    return source


def _read(source: Source, format: str | None, options: ReadOptions, context: Context) -> Reading:
    return context.enter(read_source(source, format, options, context))[1]
