"""A new Lance table, or a new version of one."""

import os
import shutil
import tempfile
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Mode, Transaction
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.stores.lance.reading import TAG, description_of, read_dataset, without_tags
from vecconv.stores.support.arrow_feed import fed
from vecconv.stores.support.arrow_pages import ArrowPages, read_pages
from vecconv.stores.support.description import Description

_LACKING = ("month_day_nano", "decimal32", "decimal64", "list_view", "large_list_view", "run_end")


def _holds(kind: Any) -> bool:
    if kind is None:
        return False
    if hasattr(kind, "storage_type"):
        return _holds(kind.storage_type)
    name = str(kind)
    if name.startswith(_LACKING) or name == "struct<>" or pyarrow().types.is_union(kind):
        return False
    return all(_holds(kind.field(number).type) for number in range(kind.num_fields))


class _Rows:
    """Our batches in the fields of the table that they go to."""

    def __init__(self, schema: Schema, notes: Notes, old_fields: Any = None) -> None:
        self._notes = notes
        if old_fields is None:
            # Lance has its own place for metadata.
            bare = replace(schema, metadata={})
            self.description = Description.of(bare, _holds, notes, has_json=False)
        else:
            self.description = description_of(old_fields)
        stored = self.description.stored_schema(schema)
        own = arrow_fields(stored, schema.key_name or "", schema.vector_name or "", True)
        if odd := [name for name in own.names if not name or "." in name or "`" in name]:
            raise notes.error(
                f"Lance cannot name a column {show(odd[0])}, as it allows neither . nor `; "
                "see --keep, --key-name and --vector-name"
            )
        if "_distance" in own.names:
            notes.warn(
                "Lance's search adds its own column '_distance', so it will hide this one or "
                "fail; leave it out with --keep"
            )
        self._own = own.with_metadata({**schema.metadata, TAG.decode(): self.description.text})
        self.fields = self._own if old_fields is None else old_fields

    def tables(self, batches: Iterable[Batch]) -> Iterator[Any]:
        pa = pyarrow()
        for batch in batches:
            table = arrow_table(self.description.stored_batch(batch, self._notes), self._own)
            if self.fields is not self._own:
                arrays = [
                    table[f.name] if f.name in self._own.names else pa.nulls(len(table), f.type)
                    for f in self.fields
                ]
                table = pa.Table.from_arrays(arrays, schema=self.fields)
            yield table


class NewTable(Transaction):
    """Written in a hidden folder beside its place, where LanceDB does not list it."""

    def __init__(self, lance: Any, path: Path, schema: Schema, notes: Notes) -> None:
        if path.exists() and any(path.iterdir()):
            raise notes.error(f"{path.name} is no Lance table, but has files; choose another name")
        self._lance, self._path, self._rows = lance, path, _Rows(schema, notes)
        path.parent.mkdir(exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(".tmp", ".vecconv-", path.parent))

    def write(self, batches: Iterable[Batch]) -> None:
        def consume(reader: Any) -> Any:
            return self._lance.write_dataset(reader, self._folder / "table")

        self._dataset = fed(consume, self._rows.fields, self._rows.tables(batches))

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return read_dataset(self._dataset, source, options)

    def commit(self) -> None:
        if self._path.exists():
            self._path.rmdir()
        os.rename(self._folder / "table", self._path)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


class NewVersion(Transaction):
    """Data files that belong to no version of the table until the commit."""

    def __init__(self, lance: Any, path: Path, schema: Schema, mode: Mode, notes: Notes) -> None:
        self._lance, self._path, self._appends = lance, path, mode == "append"
        self._dataset = lance.dataset(path)
        self._rows = _Rows(schema, notes, self._dataset.schema if self._appends else None)
        self._files: list[Path] = []

    def write(self, batches: Iterable[Batch]) -> None:
        def consume(reader: Any) -> Any:
            mode = "append" if self._appends else "overwrite"
            write = self._lance.fragment.write_fragments
            return write(reader, self._dataset, mode=mode, return_transaction=True)

        self._change = fed(consume, self._rows.fields, self._rows.tables(batches))
        files = (file for part in self._change.operation.fragments for file in part.files)
        self._files = [self._path / "data" / file.path for file in files]

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        readers = [import_module("lance.file").LanceFileReader(str(file)) for file in self._files]

        def pages(names: list[str], rows: int) -> Generator[Any, None, None]:
            for reader in readers:
                yield from reader.read_all(batch_size=rows, batch_readahead=2).to_batches()

        count = sum(reader.num_rows() for reader in readers)
        table = ArrowPages(without_tags(self._rows.fields), pages, count, self._rows.description)
        return read_pages(table, source, options)

    def commit(self) -> None:
        self._files = []  # even a commit that fails may have made them part of the table
        self._lance.LanceDataset.commit(self._dataset, self._change)

    def discard(self) -> None:
        for file in self._files:
            file.unlink(missing_ok=True)
