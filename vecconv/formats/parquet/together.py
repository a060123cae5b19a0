"""Small Parquet files as one table. Where names settle the roles, those are chosen once."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from vecconv.cells.bad_rows import BadRows
from vecconv.core.arrow_sizes import TooLarge
from vecconv.core.arrow_values import pyarrow
from vecconv.core.format import Use
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.parquet.batch_sizes import leaves_of, longest_texts
from vecconv.formats.parquet.long_lists import LongLists
from vecconv.formats.parquet.pages import Chunk
from vecconv.formats.parquet.vector_pages import Irregular
from vecconv.formats.support.arrow_lists import is_plain_list
from vecconv.formats.support.arrow_paths import ArrowInput
from vecconv.formats.support.arrow_rows import ArrowRows
from vecconv.kernels import active
from vecconv.kernels.thrift import DAMAGE

_MOST_DECODED = 16 * BATCH_BYTES


def read_together(
    sources: Iterable[Source], options: ReadOptions, use: Use
) -> tuple[Reading, list[int]] | None:
    pa = pyarrow()
    with suppress(pa.ArrowException, TooLarge, Irregular):
        # One at a time: each reader's buffers are then those that the last has freed.
        files = (_SmallFile(source, use) for source in sources)
        first, rows, tables, size = next(files), [], [], 0
        arrow, has_index = first.roles(options), b"pandas" in (first.fields.metadata or {})
        use = "stream" if use == "count" and not arrow.roles.is_settled else use
        for file in chain([first], files):
            rows.append(file.rows)
            is_same = arrow.roles.is_settled and file.fields.equals(first.fields, True)
            is_same &= not has_index or file.rows == first.rows
            if not is_same and file.roles(options).schema() != arrow.schema():
                return None
            if use == "count":
                if file.values_in(arrow.stored_names([])[0]) != file.rows * arrow.vectors.dim:
                    return None
            elif (size := size + file.table().get_total_buffer_size()) > _MOST_DECODED:
                return None
            else:
                tables.append(file.table())
        if use == "count":
            return Reading(arrow.schema(), []), rows
        parts = pa.concat_tables(tables).combine_chunks(pa.system_memory_pool()).to_batches()
        bad_rows = BadRows(first.source, options)
        batches = [arrow.batch(part, bad_rows, arrow.columns) for part in parts]
        return Reading(arrow.schema(), batches), rows
    return None


class _SmallFile:
    def __init__(self, source: Source, use: Use) -> None:
        self.source, self._use, self._data = source, use, source.peek(source.size or 0)
        self._reader = pyarrow("parquet").ParquetReader(pyarrow().system_memory_pool())
        how = {"page_checksum_verification": True, "arrow_extensions_enabled": True}
        self._reader.open(pyarrow().BufferReader(self._data), **how)
        self._table: Any = None
        footer = self._footer = self._reader.metadata
        self.fields, self.rows = self._reader.schema_arrow, int(footer.num_rows)
        self._groups, self._lists = range(footer.num_row_groups), LongLists(source, footer)
        entries = list(map(footer.row_group, self._groups))
        rows, size = [e.num_rows for e in entries], sum(e.total_byte_size for e in entries)
        is_sound = 0 < min(rows, default=0) <= sum(rows) == self.rows <= len(self._data)
        if not (is_sound and size <= BATCH_BYTES and self._data.startswith(b"PAR1\x15")):
            raise Irregular

    def roles(self, options: ReadOptions) -> ArrowRows:
        """Bytes and ranges mean something else in each file, and joining would merge categories."""
        table = ArrowInput(self.fields, self.rows, lambda _: self.table().to_batches(64))
        arrow = ArrowRows(table, options, self.source.notes)
        is_plain = is_plain_list(arrow.places[arrow.roles.vector[0].name].kind)
        is_plain &= "dictionary<" not in str(self.fields.types)
        if not is_plain or any(place.numbers for place in arrow.places.values()):
            raise Irregular
        return arrow

    def values_in(self, name: str) -> int:
        return sum(chunk.values for chunk in self._chunks(leaves_of(self._footer, [name])))

    def _chunks(self, leaves: list[tuple[int, Any]]) -> list[Chunk]:
        found = [self._lists.chunks.get(g, number) for g in self._groups for number, _ in leaves]
        if None in found:
            raise Irregular
        return list(filter(None, found))

    def table(self) -> Any:
        """Unless a few bytes may stand for very many. Texts that are loaded need their room."""
        if self._table is None:
            if any(self._lists.row_bytes(group, self.fields.names) for group in self._groups):
                raise Irregular
            if self._use != "load" and self._may_repeat_long_texts():
                raise Irregular
            self._table = self._reader.read_all(use_threads=False)
        if len(self._table) != self.rows:
            raise Irregular
        return self._table

    def _may_repeat_long_texts(self) -> bool:
        names, most = self.fields.names, _MOST_DECODED // self.rows
        texts = [
            one for one in leaves_of(self._footer, names) if one[1].physical_type == "BYTE_ARRAY"
        ]
        with suppress(*DAMAGE):  # a dictionary is the first page, and no text is longer than that
            pages = (active.kernel.read_thrift(self._data, c.start, 0) for c in self._chunks(texts))
            if sum(abs(header[2]) for header, _ in pages) <= most:
                return False

        def reopened(**how: Any) -> Any:
            return pyarrow("parquet").ParquetFile(pyarrow().BufferReader(self._data), **how)

        return (
            max(longest_texts(self._footer, names, self._groups, reopened, self._lists.chunks))
            > most
        )
