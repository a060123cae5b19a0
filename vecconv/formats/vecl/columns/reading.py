"""The columns of an open file: their part of the schema, and their rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Schema
from vecconv.core.errors import listed, show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.formats.vecl.blocks import Bytes
from vecconv.formats.vecl.columns.arrow_messages import ArrowDecoder
from vecconv.formats.vecl.columns.header import read_header
from vecconv.formats.vecl.columns.stored import StoredColumn
from vecconv.formats.vecl.layout import VeclLayout, damaged


class StoredColumns:
    def __init__(self, source: Source, layout: VeclLayout, kept: list[str] | None) -> None:
        self._header = read_header(source, layout)
        self._rows = layout.rows
        self._notes = source.notes
        self._listed, self._kept = self._header.columns, kept
        typed = [column.name for column in self._listed if column.arrow_schema is not None]
        if typed and not find_spec("pyarrow"):
            self._listed = [column for column in self._listed if column.arrow_schema is None]
            if kept is None:
                source.notes.warn(
                    f"the columns {listed(typed)} have Arrow types, and are left out without "
                    "pyarrow, which comes with vecconv's 'parquet' extra"
                )
            elif set(typed) & set(kept):
                pyarrow()  # which raises the error that names the extra

    def described(self, schema: Schema) -> Schema:
        """The schema with what the section adds to it."""
        messages = {c.name: c.arrow_schema for c in self._listed if c.arrow_schema is not None}
        return replace(
            schema,
            columns=tuple(column.name for column in self._listed),
            column_types=_LazyTypes(messages, self._notes.name),
            **self._header.facts,
        )

    def on_disk(self, file: Bytes) -> dict[str, StoredColumn]:
        """Those that are kept. Nothing is read yet."""
        return {
            column.name: StoredColumn(file, self._header.section, column, self._rows)
            for column in self._listed
            if self._kept is None or column.name in self._kept
        }

    def batch_starts(self, columns: Iterable[StoredColumn]) -> list[int]:
        """Rows where a batch should start, for its columns to be small and have one dictionary."""
        starts, sizes, changes = [], [], []
        for column in columns:
            ends, _, size, dictionaries, _ = column.load_index().T
            starts.append(np.concatenate([np.zeros(1, ends.dtype), ends])[:-1])
            sizes.append(size)
            changes.append(ends[:-1][dictionaries[1:] != dictionaries[:-1]])
        if not starts:
            return []
        order = np.argsort(rows := np.concatenate(starts))
        batches = np.cumsum(np.concatenate(sizes)[order]) // BATCH_BYTES
        cuts = rows[order][1:][batches[1:] != batches[:-1]]
        return list(np.unique(np.concatenate([cuts, *changes])).tolist())


class _LazyTypes(Mapping[str, Any]):
    """Arrow types by name. Only asking for one imports pyarrow."""

    def __init__(self, messages: dict[str, bytes], file_name: str) -> None:
        self._messages, self._file_name = messages, file_name
        self._types: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._types:
            try:
                self._types[name] = ArrowDecoder(self._messages[name]).type
            except ValueError as error:
                problem = f"its type is unreadable ({show(str(error), 200)})"
                raise damaged(Notes(self._file_name), problem, f"column {show(name)}") from None
        return self._types[name]

    def __contains__(self, name: object) -> bool:
        return name in self._messages

    def __iter__(self) -> Iterator[str]:
        return iter(self._messages)

    def __len__(self) -> int:
        return len(self._messages)
