"""A new Lance table, or a new version of one."""

import os
import shutil
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from vecconv.cells.keys import decode_keys
from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Changes, Mode, Transaction
from vecconv.core.temporary import make_temporary_folder
from vecconv.formats.support.arrow_tables import arrow_fields, arrow_table
from vecconv.stores.lance.reading import READ_AHEAD, TAG, description_of, read_dataset, without_tags
from vecconv.stores.support.arrow_feed import fed
from vecconv.stores.support.arrow_pages import ArrowPages, read_pages
from vecconv.stores.support.description import StoredDescription
from vecconv.stores.support.sql import written_names

_LACKING = ("month_day_nano", "decimal32", "decimal64", "list_view", "large_list_view", "run_end")
# The newest that LanceDB 0.21 opens.
_PORTABLE_FORMAT = "2.0"


def _holds(kind: Any) -> bool:
    if kind is None or str(kind) == "extension<arrow.json>":  # older clients crash on that
        return False
    if hasattr(kind, "storage_type"):
        return _holds(kind.storage_type)
    name = str(kind)
    if name.startswith(_LACKING) or name == "struct<>" or pyarrow().types.is_union(kind):
        return False
    return all(_holds(kind.field(number).type) for number in range(kind.num_fields))


def _beyond_portable_format(table: Any) -> str | None:
    """The first column that only a newer format holds."""
    columns = zip(table.column_names, table.columns, strict=True)
    return next((name for name, cells in columns if any(map(_is_beyond, cells.chunks))), None)


def _is_beyond(array: Any) -> bool:
    types, kind = pyarrow().types, array.type
    if hasattr(kind, "storage_type"):
        return _is_beyond(array.storage)
    if types.is_struct(kind):
        return array.null_count > 0 or any(map(_is_beyond, array.flatten()))
    if types.is_fixed_size_list(kind):
        inner = kind.value_type
        return not (types.is_primitive(inner) or types.is_fixed_size_list(inner))
    return types.is_map(kind) or (kind.num_fields > 0 and _is_beyond(array.flatten()))


class _Rows:
    """Our batches in the fields of the table that they go to."""

    def __init__(self, schema: Schema, notes: Notes, old_fields: Any = None) -> None:
        self._notes = notes
        if old_fields is None:
            # Lance has its own place for metadata.
            bare = replace(schema, metadata={})
            self.description = StoredDescription.of(bare, _holds, notes, has_json=False)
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
        # Parquet names a map's entries otherwise than Lance will when it is given more rows.
        own = pyarrow().RecordBatchReader.from_stream(pyarrow().Table.from_batches([], own)).schema
        self._own = own.with_metadata({**schema.metadata, TAG.decode(): self.description.text})
        self.fields = self._own
        if old_fields is not None:
            # Lance reads a column that a file lacks as null, even one that can hold no null.
            kept = [
                f
                for f in old_fields
                if f.name in own.names or not _is_beyond(pyarrow().nulls(1, f.type))
            ]
            self.fields = pyarrow().schema(kept, old_fields.metadata)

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


class StagedFolder(Transaction):
    """Written in a hidden folder beside its place, where LanceDB does not list it."""

    def __init__(self, lance: Any, path: Path, schema: Schema, notes: Notes) -> None:
        if path.exists() and any(path.iterdir()):
            raise notes.error(f"{path.name} is no Lance table, but has files; choose another name")
        self._lance, self._path, self._rows = lance, path, _Rows(schema, notes)
        path.parent.mkdir(exist_ok=True)
        self._folder = make_temporary_folder(path.parent)

    def write(self, batches: Iterable[Batch]) -> None:
        """In the portable format, unless a row turns up that it cannot hold."""
        tables, beyond = self._rows.tables(batches), []

        def portable() -> Iterator[Any]:
            for table in tables:
                if _beyond_portable_format(table) is not None:
                    beyond.append(table)
                    return
                yield table

        if any(_is_beyond(pyarrow().nulls(0, field.type)) for field in self._rows.fields):
            self._dataset = self._written(tables, "stable")
            return
        self._dataset = self._written(portable(), _PORTABLE_FORMAT)
        if beyond:
            first = self._lance.dataset((self._folder / "table").rename(self._folder / "first"))
            pages = (pyarrow().table(page) for page in first.to_batches(**READ_AHEAD))
            self._dataset = self._written(chain(pages, beyond, tables), "stable")

    def _written(self, tables: Iterable[Any], version: str) -> Any:
        def consume(reader: Any) -> Any:
            path = self._folder / "table"
            return self._lance.write_dataset(reader, path, data_storage_version=version)

        return fed(consume, self._rows.fields, tables)

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        return read_dataset(self._dataset, source, options)

    def commit(self) -> None:
        if self._path.exists():
            self._path.rmdir()
        os.rename(self._folder / "table", self._path)

    def has_committed(self) -> bool:
        return not (self._folder / "table").exists()

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


class NewVersion(Transaction):
    """Data files that belong to no version of the table until the commit."""

    def __init__(self, lance: Any, path: Path, schema: Schema, mode: Mode, notes: Notes) -> None:
        self._lance, self._path, self._mode, self._notes = lance, path, mode, notes
        self._dataset, self._schema = lance.dataset(path), schema
        self._rows = _Rows(schema, notes, None if mode == "replace" else self._dataset.schema)
        self._files: list[Path] = []
        self._may_be_used = False
        self._new_metadata = self._refilled_metadata() if mode == "refill" else {}

    def write(self, batches: Iterable[Batch]) -> None:
        fragments = self._fragments(self._rows.fields, self._rows.tables(batches))
        if self._mode == "refill":  # an overwrite would drop the indexes
            old = [part.fragment_id for part in self._dataset.get_fragments()]
            self._change.operation = self._lance.LanceOperation.Update(old, [], fragments)

    def merge(self, changes: Changes) -> None:
        """A changed row is written anew, and the old one is marked as deleted."""
        pa, dataset, key = pyarrow(), self._dataset, self._schema.key_name or ""
        own, fields = written_names(self._schema), dataset.schema
        lacking = [name for name in fields.names if name not in own]
        stored = dataset.to_table([key], with_row_address=True)
        keys = decode_keys(stored[key].to_pylist(), key, ReadOptions(), {})
        places = dict(zip(keys, range(len(keys)), strict=True))
        gone = [places[its] for its in changes.deleted]

        def changed() -> Iterator[Any]:
            for batch in changes.changed:
                gone.extend(rows := [places[its] for its in batch.keys or ()])
                new = next(self._rows.tables([batch]))
                old = dataset.take(rows, lacking) if lacking else None
                arrays = [(old if old and n in lacking else new)[n] for n in fields.names]
                yield pa.Table.from_arrays(arrays, schema=fields)

        new = self._fragments(fields, changed())
        new += self._fragments(self._rows.fields, self._rows.tables(changes.added))
        offsets = defaultdict(list)
        for address in stored["_rowaddr"].take(pa.array(gone, pa.int64())).to_pylist():
            offsets[address >> 32].append(address & 0xFFFFFFFF)
        left = {n: dataset.get_fragment(n).delete_rows(rows) for n, rows in offsets.items()}
        emptied = [number for number, part in left.items() if part is None]
        thinned = [part for part in left.values() if part is not None]
        self._change.operation = self._lance.LanceOperation.Update(emptied, thinned, new)

    def _fragments(self, fields: Any, tables: Iterable[Any]) -> list[Any]:
        def consume(reader: Any) -> Any:
            return self._lance.fragment.write_fragments(
                reader,
                self._dataset,
                mode="overwrite" if self._mode == "replace" else "append",
                data_storage_version=self._dataset.data_storage_version,
                return_transaction=True,
            )

        self._change = fed(consume, fields, map(self._in_its_format, tables))
        fragments = list(self._change.operation.fragments)
        self._files += [self._path / "data" / f.path for part in fragments for f in part.files]
        return fragments

    def _in_its_format(self, table: Any) -> Any:
        is_old = self._dataset.data_storage_version in ("0.1", _PORTABLE_FORMAT)
        if is_old and (name := _beyond_portable_format(table)) is not None:
            raise self._notes.error(
                f"the column {show(name)} has a null object, a map or a fixed list of texts, which "
                "the table's Lance format cannot hold, and a newer one would lock older clients "
                "out. Leave it out with --keep, or write a new table"
            )
        return table

    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        readers = [import_module("lance.file").LanceFileReader(str(file)) for file in self._files]

        def pages(names: list[str], rows: int) -> Generator[Any, None, None]:
            for reader in readers:
                yield from reader.read_all(batch_size=rows, batch_readahead=2).to_batches()

        count = sum(reader.num_rows() for reader in readers)
        table = ArrowPages(without_tags(self._rows.fields), pages, count, self._rows.description)
        return read_pages(table, source, options)

    def commit(self) -> None:
        self._may_be_used = True  # even a commit that fails may have made them part of the table
        dataset = self._lance.LanceDataset.commit(self._dataset, self._change)
        try:
            if self._new_metadata:  # which Lance cannot change in the same version as the rows
                dataset.update_schema_metadata(self._new_metadata)
        except OSError as error:
            self._notes.repeat(f"the rows were written, but not their metadata: {error}")

    def _refilled_metadata(self) -> dict[str, str]:
        """The entries that change."""
        own = self._dataset.schema_metadata
        added = {n: text for n, text in self._schema.metadata.items() if own.get(n) != text}
        new = self._rows.description.refilled(replace(self._schema, metadata=added), self._notes)
        entries = {**added, TAG.decode(): replace(new, metadata={}).text} if new.is_ours else {}
        return {name: text for name, text in entries.items() if own.get(name) != text}

    def has_committed(self) -> bool:
        latest = self._lance.dataset(self._path)
        changes = map(latest.read_transaction, range(self._dataset.version + 1, latest.version + 1))
        return any(change and change.uuid == self._change.uuid for change in changes)

    def discard(self) -> None:
        for file in () if self._may_be_used else self._files:
            file.unlink(missing_ok=True)
