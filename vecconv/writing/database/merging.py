"""What a sync or an update has to change in a collection."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from vecconv.core.batch import Batch
from vecconv.core.column import values_of
from vecconv.core.context import Context
from vecconv.core.errors import counted
from vecconv.core.reading import Reading
from vecconv.core.store import Changes
from vecconv.frameworks.framework import NestedLayout
from vecconv.reading.spool import spooled
from vecconv.writing.database.existing import ExistingCollection
from vecconv.writing.database.verify import CloseVectors
from vecconv.writing.differences import Differences, with_all_columns
from vecconv.writing.target import Target


def compared(
    new: Reading,
    existing: ExistingCollection | None,
    own_columns: Collection[str],
    target: Target,
    context: Context,
) -> tuple[Reading, Changes]:
    """Only the schema of the reading is of use. `own_columns` are those before any layout."""
    store, layout, metric = target.store, target.layout, new.schema.metric or "cosine"
    assert store is not None
    fields = None
    if existing and isinstance(layout, NestedLayout) and layout.metadata in new.schema.columns:
        fields = _MetadataFields(layout.metadata, own_columns)
        new = new.with_batches(fields.noted(new.batches))
    if new.schema.late_columns or fields:
        new = with_all_columns(new, context)
    columns, tolerance = new.schema.columns, store.tolerance(metric, target.location)
    differences = Differences(columns, store, context, metric, tolerance)
    close = CloseVectors(new.schema, store, target.location, context)
    if existing:
        with existing.read(wants_columns=bool(columns)) as old:
            batches = fields.narrowed(old.batches) if fields else old.batches
            differences.add_stored(map(close.add, batches))
        if differences.repeats:
            raise context.notes.error(
                f"the collection repeats a key in {counted(differences.repeats, 'row')}, so its "
                "rows cannot be matched by key; write it again with --force"
            )
        if old.origin.skipped_rows:
            differences.add_unreadable(existing.all_keys())
        existing.rows = differences.stored_rows
    changes = differences.changes(new, target.options.sync, close.as_given)
    if existing and fields and fields.has_others and context.changes and context.changes.changed:
        changed = fields.completed(new.with_batches(changes.changed), existing, context)
        changes = replace(changes, changed=changed)
    return new, changes


class _MetadataFields:
    """A framework keeps the columns as fields of one object. Those that the source lacks stay."""

    def __init__(self, column: str, names: Collection[str]) -> None:
        self._column, self._names, self.has_others = column, set(names), False

    def _objects(self, batch: Batch) -> list[dict[str, Any]]:
        cells = values_of(batch.columns.get(self._column, [None] * len(batch)))
        return [cell if isinstance(cell, dict) else {} for cell in cells]

    def _others(self, cell: dict[str, Any]) -> dict[str, Any]:
        return {n: v for n, v in cell.items() if n not in self._names and v is not None}

    def noted(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            for cell in self._objects(batch):
                self._names.update(self._others(cell))
            yield batch

    def narrowed(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            cells = self._objects(batch)
            self.has_others = self.has_others or any(map(self._others, cells))
            own = [{n: v for n, v in cell.items() if n in self._names} for cell in cells]
            yield replace(batch, columns={**batch.columns, self._column: own})

    def completed(
        self, changed: Reading, existing: ExistingCollection, context: Context
    ) -> Iterable[Batch]:
        """The stored rows are read again, as only digests were kept."""
        changed = spooled(changed, context)
        others: dict[str, Any] = {key: {} for b in changed.batches for key in b.keys or ()}
        with existing.read(wants_columns=True) as old:
            for batch in old.batches:
                pairs = zip(batch.keys or (), self._objects(batch), strict=True)
                others.update((key, self._others(cell)) for key, cell in pairs if key in others)

        def complete(batch: Batch) -> Batch:
            pairs = zip(batch.keys or (), self._objects(batch), strict=True)
            cells = [cell | others[key] for key, cell in pairs]
            return replace(batch, columns={**batch.columns, self._column: cells})

        return existing.conformed(changed.with_batches(map(complete, changed.batches))).batches
