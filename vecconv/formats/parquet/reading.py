"""Reading Parquet a few pages at a time, however large its row groups are."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import counted, show
from vecconv.core.format import Reading
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.parquet.columns import ArrowColumn, pyarrow
from vecconv.formats.parquet.layout import choose_layout, is_bytes, is_text, stored_type
from vecconv.formats.support.bad_rows import skip_or_refuse
from vecconv.formats.support.scanning import check_dim
from vecconv.streams.text import undecodable

WIDTH_TAG = b"vecconv.dim"
"""In the vector field's metadata: a file without rows has nothing else to show its width."""

# These describe the columns as another program wrote them, and would be wrong on ours.
_OTHERS_SCHEMAS = (
    *("ARROW:", "pandas", "huggingface", "org.apache.spark.", "com.databricks.spark."),
    *("parquet.", "writer.", "iceberg.schema", "content_defined_chunking"),
)
_BUFFER_BYTES = 1 << 20
_SAMPLED_ROWS = 64


class ParquetReader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options, self._pa = source, options, pyarrow()
        with self._damage("the footer"):
            footer = pyarrow("parquet").read_metadata(source.open())
            self._file = pyarrow("parquet").ParquetFile(
                source.open(),
                metadata=footer,
                # Without these two, a whole column of a row group is read at once.
                pre_buffer=False,
                buffer_size=max(1 << 14, _BUFFER_BYTES // max(1, footer.num_columns)),
                page_checksum_verification=True,
            )
            self._fields = self._file.schema_arrow
            self._layout = choose_layout(source, self._fields, options)
            groups = [footer.row_group(number) for number in range(footer.num_row_groups)]
            self._rows: int = sum(group.num_rows for group in groups)
            # Not from the columns' own entries: pyarrow aborts the process on a damaged one.
            sizes = [group.total_byte_size // max(1, group.num_rows) for group in groups]
            self._row_bytes: int = max([64, *sizes])
        if not 0 <= self._rows == footer.num_rows:
            counts = f"{footer.num_rows:,} rows, but its row groups have {self._rows:,}"
            raise source.error(f"the footer is damaged: it promises {counts}")
        self._dim = self._find_width()
        check_dim(source, self._dim, f"column {show(self._layout.vector[0])}")
        source.position = 0  # progress goes by the pages, not by the footer

    def reading(self) -> Reading:
        layout, skips = self._layout, self._options.on_bad_row == "skip"
        metadata = {
            name.decode(errors="replace"): text.decode(errors="replace")
            for name, text in (self._fields.metadata or {}).items()
        }
        schema = Schema(
            self._dim,
            layout.dtype,
            has_keys=layout.key is not None,
            rows=None if skips else self._rows,
            # The footer has no checksum, so memory is set aside only if the size bears it out.
            rows_certain=not skips and self._rows * self._dim <= 16 * (self._source.size or 0),
            integer_keys=layout.integer_keys,
            columns=tuple(layout.others),
            column_types={name: self._fields.field(name).type for name in layout.others},
            metadata={k: v for k, v in metadata.items() if not k.startswith(_OTHERS_SCHEMAS)},
        )
        return Reading(schema, self._batches(), self._rows)

    @contextmanager
    def _damage(self, place: str) -> Iterator[None]:
        try:
            yield
        except (self._pa.ArrowException, OSError, UnicodeError) as error:
            said = show(" ".join(str(error).split()), 200)
            problem = f"the file is damaged, or uses what pyarrow cannot read: {said}"
            raise self._source.error(problem, place) from None

    def _tables(self, names: list[str], batch_rows: int) -> Iterator[tuple[int, Any]]:
        """Batches of Arrow, each after the number of rows before it."""
        rows = 0
        with self._damage("row 1"):
            tables = self._file.iter_batches(max(1, batch_rows), columns=names, use_threads=False)
        while True:
            with self._damage(f"row {rows + 1} or soon after"):
                table = next(tables, None)
            if table is None:
                break
            yield rows, table
            rows += len(table)
        if rows != self._rows:
            counts = f"the footer promises {counted(self._rows, 'row')}, but the file has {rows:,}"
            raise self._source.error(f"{counts}; it is damaged")

    def _find_width(self) -> int:
        names = self._layout.vector
        if not self._layout.is_list:
            return len(names)
        field = self._fields.field(names[0])
        if hasattr(stored_type(field.type), "list_size"):
            return int(stored_type(field.type).list_size)
        widths: Counter[int] = Counter()
        for _, table in self._tables(names, min(_SAMPLED_ROWS, BATCH_BYTES // self._row_bytes)):
            widths.update(filter(None, self._lengths(_stored(table[names[0]])).tolist()))
            if widths.total() >= 3:
                break
        if widths:
            return widths.most_common(1)[0][0]
        if self._rows:
            problem = f"the vector is null or empty, as are all in the column {show(names[0])}"
            raise self._source.error(problem, "row 1")
        tag = (field.metadata or {}).get(WIDTH_TAG, b"")
        if not (tag.isdigit() and len(tag) < 20):
            raise self._source.error("the table is empty, and nothing shows the vectors' width")
        return int(tag)

    def _batches(self) -> Iterator[Batch]:
        good_rows, limit = 0, self._options.limit
        row_bytes = max(self._row_bytes, self._dim * self._layout.dtype.itemsize + 64)
        # With a column for each value, each batch has a cost for each column.
        batch_bytes = BATCH_BYTES * (1 if self._layout.is_list else 4)
        batch_rows = _SAMPLED_ROWS if self._source.glance else batch_bytes // row_bytes
        for first, table in self._tables(self._layout.names, batch_rows):
            with self._damage(f"row {first + 1} or soon after"):
                faults = self._faults(table)
                keys = self._keys(table, faults)
                for count, row in enumerate(sorted(faults)):
                    if limit is None or good_rows + row - count < limit:
                        key = f", key {show(keys[row])}" if keys and keys[row] is not None else ""
                        place, before = f"row {first + row + 1}{key}", good_rows + row - count
                        skip_or_refuse(self._source, self._options, faults[row], place, [before])
                if faults:
                    kept = [row for row in range(len(table)) if row not in faults]
                    table = table.take(np.array(kept, np.int64))
                    keys = keys and [keys[row] for row in kept]
                others = {name: table[name] for name in self._layout.others}
                for column in others.values():
                    column.validate(full=True)  # text that is not UTF-8 would fail in a writer
                vectors = self._vectors(table, first)
            good_rows += len(table)
            yield Batch(vectors, keys, {name: ArrowColumn(c) for name, c in others.items()})

    def _faults(self, table: Any) -> dict[int, str]:
        faults: dict[int, str] = {}
        if not self._layout.is_list:
            for name in self._layout.vector:
                for row in _nulls(table[name]):
                    faults.setdefault(row, f"the value in the column {show(name)} is null")
            return faults
        lists = _stored(table[self._layout.vector[0]])
        lengths = self._lengths(lists)
        for row in _nulls(lists):
            faults[row] = f"expected {counted(self._dim, 'value')}, found null"
        for row in np.flatnonzero(lengths != self._dim).tolist():
            faults.setdefault(
                row, f"expected {counted(self._dim, 'value')}, found {lengths[row]:,}"
            )
        if (values := lists.flatten()).null_count:
            ends = np.cumsum(lengths)
            places = np.flatnonzero(values.is_null().to_numpy(zero_copy_only=False))
            rows, firsts = np.unique(np.searchsorted(ends, places, "right"), return_index=True)
            for row, place in zip(rows.tolist(), places[firsts].tolist(), strict=True):
                number = place - ends[row] + lengths[row] + 1
                faults.setdefault(row, f"value {number} of {self._dim} is null")
        return faults

    def _lengths(self, lists: Any) -> Array:
        """0 for null."""
        lengths = lists.value_lengths()
        return np.from_dlpack(lengths.fill_null(0) if lengths.null_count else lengths)

    def _keys(self, table: Any, faults: dict[int, str]) -> Any:
        if self._layout.key is None:
            return None
        column, options = _stored(table[self._layout.key]), self._options
        for row in _nulls(column):
            faults.setdefault(row, f"the key in the column {show(self._layout.key)} is null")
        if not (is_text(column.type) or is_bytes(column.type)):
            return [None if key is None else str(key) for key in column.to_pylist()]
        keys = column.cast(self._pa.large_binary()).to_pylist()
        for row, raw in enumerate(keys):
            try:
                keys[row] = (
                    None if raw is None else raw.decode(options.encoding, options.encoding_errors)
                )
            except UnicodeError as error:
                faults.setdefault(row, f"the key is {undecodable(error, options)}")
        return keys

    def _vectors(self, table: Any, first: int) -> Array:
        layout = self._layout
        kind = self._pa.from_numpy_dtype(layout.dtype)

        def values(name: str) -> Array:
            column = _stored(table[name])
            column = column.flatten() if layout.is_list else column
            try:
                column = column if column.type == kind else column.cast(kind)
            except self._pa.ArrowInvalid as error:
                problem = f"{layout.dtype} cannot hold the column {show(name)} exactly: {error}"
                raise self._source.error(problem, f"row {first + 1} or soon after") from None
            data = column.buffers()[1] or b""
            return np.frombuffer(data, layout.dtype, len(column), column.offset * kind.byte_width)

        if layout.is_list:
            return values(layout.vector[0]).reshape(-1, self._dim)
        return np.ascontiguousarray(np.stack([values(name) for name in layout.vector]).T)


def _stored(column: Any) -> Any:
    if stored_type(column.type) == column.type:
        return column
    return column.storage if hasattr(column, "storage") else column.dictionary_decode()


def _nulls(column: Any) -> list[int]:
    if not column.null_count:
        return []
    return list(np.flatnonzero(column.is_null().to_numpy(zero_copy_only=False)).tolist())
