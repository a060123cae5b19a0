"""What a sync or an update has to change in a collection."""

from collections.abc import Iterator
from dataclasses import replace

from vecconv.core.context import Context
from vecconv.core.errors import counted
from vecconv.core.notes import Notes
from vecconv.core.options import PlainReadOptions
from vecconv.core.reading import Reading
from vecconv.core.store import Changes, Database
from vecconv.writing.database.existing import ExistingCollection
from vecconv.writing.database.unique_keys import KeySet, unique
from vecconv.writing.database.verify import CloseVectors
from vecconv.writing.differences import Differences, with_all_columns
from vecconv.writing.framework import Application
from vecconv.writing.target import Target


def compared(
    new: Reading, existing: ExistingCollection | None, target: Target, context: Context
) -> tuple[Reading, Changes]:
    """Only the schema of the reading is of use."""
    store, metric = target.store, new.schema.metric or "cosine"
    assert store is not None
    if new.schema.late_columns:
        new = with_all_columns(new, context)
    columns, tolerance = new.schema.columns, store.tolerance(metric, target.location)
    differences = Differences(columns, store, context, metric, tolerance)
    close = CloseVectors(new.schema, store, target.location, context)
    if existing:
        with existing.read(wants_columns=bool(columns)) as old:
            differences.add_stored(map(close.add, old.batches))
        if differences.repeats:
            raise context.notes.error(
                f"the collection repeats a key in {counted(differences.repeats, 'row')}, so its "
                "rows cannot be matched by key; write it again with --force"
            )
        if old.origin.skipped_rows:
            differences.add_unreadable(existing.all_keys())
        existing.rows = differences.stored_rows
        if store.has_other_spellings:
            respelt = (differences.in_stored_spelling(batch, store) for batch in new.batches)
            new = new.with_batches(unique(respelt, KeySet(), None, context.notes))
    return new, differences.changes(new, target.options.sync, close.as_given)


def stored_rows(
    application: Application, database: Database, name: str, target: Target, notes: Notes
) -> Iterator[Reading]:
    """The application's rows, a batch at a time, if a merge could lose some of their fields."""
    old, layout, store = application.old, application.layout, target.store
    if not (old and target.merges) or (layout.is_flat and not application.framework.own_field):
        return
    key = None if store and store.takes_late_columns else layout.key_name
    options = replace(target.options, key_name=key, vector_name=old.vector_name)
    existing = ExistingCollection(database, name, replace(target, options=options), old.dim, notes)
    with existing.read(wants_columns=True) as rows:
        stated = {"framework": application.framework.name, "text_name": layout.text_name(old)}
        yield from (rows.with_batches([batch], **stated) for batch in rows.batches)
    if rows.origin.skipped_rows:  # those without a vector have fields too
        plain = PlainReadOptions(key=rows.schema.key_name, on_bad_row="skip")
        with existing.read(True, plain) as every:
            for batch in every.batches:
                own = {n: c for n, c in batch.columns.items() if n != rows.schema.vector_name}
                yield rows.with_batches([replace(batch, columns=own)], **stated)
