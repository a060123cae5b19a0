"""Writing Parquet in row groups of bounded size.

A file has one schema, but a column that comes from JSON can show its type late: null at first, or
integers and then a fraction. What was written is then written again, with the wider type.
"""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Sink
from vecconv.core.options import WriteOptions
from vecconv.formats.parquet.columns import ArrowColumn, SeenValues, pyarrow
from vecconv.formats.parquet.reading import WIDTH_TAG
from vecconv.formats.support.json_cells import PLAIN_INTEGER, as_json, output_names

GROUP_BYTES = 16 << 20


class ParquetWriter:
    def __init__(self, sink: Sink, schema: Schema, options: WriteOptions) -> None:
        self._sink, self._schema, self._pa = sink, schema, pyarrow()
        self._key, self._vector = output_names(schema, options, sink.notes)
        untyped = [name for name in schema.columns if name not in schema.column_types]
        if schema.has_keys and schema.integer_keys:
            untyped.append(self._key)
        self._seen = {name: SeenValues() for name in untyped}
        self._file: Any = None
        self._waiting: list[Any] = []
        self._waiting_bytes = 0

    def write(self, batches: Iterable[Batch]) -> None:
        try:
            fields = self._fields()
            for batch in batches:
                columns = self._columns(batch)
                if self._seen and not (wider := self._fields()).equals(fields):
                    self._write_again(fields := wider)
                self._add(self._table(columns, fields))
            self._write_group(fields)
            self._file.close()
        except (self._pa.ArrowException, UnicodeError) as error:
            problem = f"Parquet cannot hold one of the other columns ({show(str(error), 200)})"
            raise VecconvError(f"{self._sink.notes.name}: {problem}; choose with --keep") from None
        finally:
            if self._file is not None:
                with suppress(OSError, self._pa.ArrowException):  # the first error is the cause
                    self._file.close()
        for name, seen in self._seen.items():
            if seen.arrow_type() is None:
                self._sink.notes.warn(f"no Parquet type holds all of {show(name)}; written as text")

    def _columns(self, batch: Batch) -> dict[str, Any]:
        pa = self._pa
        values = batch.vectors.reshape(-1)
        offsets = np.arange(len(batch) + 1, dtype=np.int32) * self._schema.dim
        columns: dict[str, Any] = dict(batch.columns)
        columns[self._vector] = ArrowColumn(pa.ListArray.from_arrays(_view(offsets), _view(values)))
        if batch.keys is not None:
            columns[self._key] = batch.keys
            if self._schema.integer_keys:
                is_integer = PLAIN_INTEGER.fullmatch
                columns[self._key] = [int(key) if is_integer(key) else key for key in batch.keys]
        for name, seen in self._seen.items():
            column = columns[name]
            columns[name] = column.tolist() if isinstance(column, np.ndarray) else list(column)
            seen.add(columns[name])
        return columns

    def _fields(self) -> Any:
        pa, schema = self._pa, self._schema

        def field(name: str, declared: Any) -> Any:
            kind = self._seen[name].arrow_type() if name in self._seen else declared
            return pa.field(name, pa.string() if kind is None else kind)

        key = field(self._key, pa.string()) if schema.has_keys else None
        if key is not None and key.type == pa.null():
            key = key.with_type(pa.int64())
        lists = pa.list_(pa.from_numpy_dtype(schema.dtype))
        vector = pa.field(self._vector, lists, metadata={WIDTH_TAG: str(schema.dim)})
        others = [field(name, schema.column_types.get(name)) for name in schema.columns]
        return pa.schema([key] * schema.has_keys + [vector, *others], dict(schema.metadata) or None)

    def _table(self, columns: dict[str, Any], fields: Any) -> Any:
        arrays = [self._array(field.name, columns[field.name], field.type) for field in fields]
        return self._pa.Table.from_arrays(arrays, schema=fields)

    def _array(self, name: str, column: Sequence[Any], kind: Any) -> Any:
        if isinstance(column, ArrowColumn):
            if column.array.type == kind:
                return column.array
            if name not in self._seen:
                return column.array.cast(kind)
            if column.array.type == self._pa.string():  # objects had no fields, and now have some
                column = [cell and json.loads(cell) for cell in column]
        if name in self._seen and self._seen[name].arrow_type() is None:
            column = list(map(self._as_text, column))
        if name == self._key and self._schema.has_keys:
            return _key_array(column, kind)
        return self._pa.array(list(column), kind)

    def _as_text(self, cell: Any) -> str | None:
        if cell is None or type(cell) is str:
            return cell
        text = as_json(cell, self._sink.notes).decode()
        # What JSON has as a string, such as a date, needs no quotes here.
        return str(json.loads(text)) if text.startswith('"') else text

    def _add(self, table: Any) -> None:
        self._waiting.append(table)
        # A slice keeps all of its buffers alive, and each small table has a cost of its own.
        self._waiting_bytes += table.get_total_buffer_size() + 1024 * table.num_columns
        if self._waiting_bytes >= GROUP_BYTES:
            self._write_group(table.schema)

    def _write_group(self, fields: Any) -> None:
        if self._file is None:
            flat = [field.name for field in fields if not field.type.num_fields]
            self._file = pyarrow("parquet").ParquetWriter(
                self._sink.stream,
                fields,
                # Vectors seldom repeat, and nobody filters on their extremes.
                use_dictionary=[name for name in flat if name in self._schema.columns],
                write_statistics=flat,
                write_page_checksum=True,
            )
        if self._waiting:
            self._file.write_table(self._pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0

    def _write_again(self, fields: Any) -> None:
        for table in self._take_back():
            columns = {name: ArrowColumn(table[name]) for name in fields.names}
            self._add(self._table(columns, fields))

    def _take_back(self) -> Iterator[Any]:
        """Empty the output, and give all its rows."""
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if self._file is not None:
            self._file.close()
            self._file, stream = None, self._sink.stream
            with tempfile.TemporaryFile() as copy:
                stream.seek(0)
                shutil.copyfileobj(stream, copy, 1 << 20)
                stream.seek(0)
                stream.truncate()
                written = pyarrow("parquet").ParquetFile(copy, pre_buffer=False)
                for group in range(written.num_row_groups):
                    yield written.read_row_group(group, use_threads=False)
        yield from waiting


def _key_array(keys: Sequence[Any], kind: Any) -> Any:
    """As `pyarrow.array`, which would import pandas: that takes longer than most conversions."""
    pa = pyarrow()
    if pa.types.is_integer(kind):
        return _view(np.array(list(keys), str(kind)))
    raw = [key.encode() for key in keys]
    offsets = np.cumsum([0, *map(len, raw)])
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(raw))]
    return pa.Array.from_buffers(pa.large_string(), len(raw), buffers).cast(kind)


def _view(values: Array) -> Any:
    pa = pyarrow()
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
