"""From a database to the rows of one of its collections."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import SeveralCollections, UsageError, counted, listed, show
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Origin, Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Store
from vecconv.frameworks.registry import extended, read_stored, recognised
from vecconv.reading.one_file import numbered_rows
from vecconv.reading.scales import with_marks_applied
from vecconv.stores.connection import client_errors, connected
from vecconv.streams.storage import exists

Reader = Callable[[Source, ReadOptions], Reading]


@contextmanager
def open_database(
    store: Store, location: Location, options: ReadOptions, context: Context
) -> Iterator[tuple[Source, Reading]]:
    options.refuse_unused(store.name, store.all_options)
    if options.member and options.refuses_unused:
        raise UsageError(f"{location.name} is a database; choose with --collection, not --member")
    notes = context.notes.about(location.name)
    if not (location.is_remote or exists(location)):
        raise notes.error("cannot read: no such file or folder")
    with connected(store, location, notes, kept=context.kept) as database:
        with client_errors(location, "read"):
            database = extended(database, store, notes)
            name = _chosen(database, options, notes)
        reader = partial(read_stored, database, store, name)
        with read_collection(reader, location, options, context) as opened:
            opened[1].origin.format, opened[1].origin.collection = store, name
            marked = with_marks_applied(opened[1], opened[0])
            marked = replace(marked, schema=replace(marked.schema, collection_name=name))
            marked = recognised(marked, store, name)
            marked.origin.stored = marked.schema
            yield opened[0], marked


@contextmanager
def read_collection(
    reader: Reader, location: Location, options: ReadOptions, context: Context
) -> Iterator[tuple[Source, Reading]]:
    source = Source(io.BytesIO(), context.notes.about(location.name))
    source.preview, source.wanted_keys = context.preview, context.wanted_keys
    source.wants_count = context.wants_count
    with client_errors(location, "read"):
        stored = reader(source, options)
    schema, rows = stored.schema, stored.schema.rows or stored.estimated_rows
    if options.on_bad_row == "skip":
        schema = replace(schema, rows=None, rows_certain=False)
    origin = Origin(source.notes, None, schema, is_preview=context.preview)
    origin.expected_bytes = rows and rows * schema.dim * schema.dtype.itemsize
    reading = Reading(schema, _checked(stored, schema.rows_certain, source, location), rows)
    with numbered_rows(replace(reading, origin=origin), source, options, context) as numbered:
        yield source, numbered


def _checked(stored: Reading, is_certain: bool, source: Source, place: Location) -> Iterator[Batch]:
    rows, promised = 0, stored.schema.rows or 0
    with client_errors(place, "read"):
        for batch in stored.batches:
            rows += len(batch)
            if is_certain and rows > promised:
                break
            source.position += batch.vectors.nbytes
            yield batch
    if is_certain and rows != promised:
        raise source.error(
            f"it had {counted(promised, 'row')}, but gave {'more' if rows > promised else rows}; "
            "it changed while it was being read, or is damaged"
        )


def _chosen(database: Database, options: ReadOptions, notes: Notes) -> str:
    asked = options.collection
    if asked is not None and (found := database.find(asked)) is not None:
        return found
    names = database.collections() or ([] if options.needs_vectors else database.tables())
    if asked is not None:
        if not (like := [name for name in names if fnmatchcase(name, asked)]):
            raise notes.error(f"has no collection {show(asked, 200)}; it has {listed(names, 100)}")
        names = like
    if not names:
        raise notes.error("found no collection that holds vectors; name one with --collection NAME")
    if len(names) > 1:
        several = SeveralCollections(
            f"{notes.name}: has {len(names):,} collections: {listed(names, 100)}; choose with "
            "--collection NAME. To convert them all, pass --collection '*', with a database or "
            "FOLDER/ as the output and no --collection-name"
        )
        several.names = tuple(names)
        raise several
    return database.find(names[0]) or names[0]
