"""Whether a write creates a collection, adds to it, refills it or replaces it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from vecconv.core.batch import Schema
from vecconv.core.description import BIT_METRICS
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.store import Attachments, Database, Mode
from vecconv.formats.support.json_cells import output_names
from vecconv.formats.support.unit_rows import only_unit_rows
from vecconv.frameworks.registry import extended
from vecconv.writing.database.application import application_for, usual_name
from vecconv.writing.database.existing import ExistingCollection
from vecconv.writing.framework import Application
from vecconv.writing.target import Target

Lock = Callable[[str], None]
_MOST_LISTED = 20


@dataclass(frozen=True)
class WritePlan:
    mode: Mode
    reading: Reading
    """With the names, types and metric that the collection will have."""
    appended_to: ExistingCollection | None = None


def locked_collection(
    database: Database, schema: Schema, target: Target, notes: Notes, lock: Lock
) -> tuple[str, bool, Application | None]:
    """Its name in the database, whether it exists, and the framework that it is written in."""
    assert target.store is not None
    shown = target.options.collection_name or database.own_collection
    shown = shown or target.kept_names.get("collection_name") or usual_name(schema, target)
    lock(name := (shown := shown or database.default_collection))
    whole = extended(database, target.store, notes)
    if application := application_for(schema, whole, name, target):
        database, name = whole, application.layout.stored_name(application.collection)
        if name != shown:
            lock(name)
    found = database.find(name)
    if whole is not database and (hidden := whole.find(name)) != found:
        raise UsageError(
            f"{target.name}: {show(name, 200)} is the name of a framework's collection "
            f"({show(hidden or '', 200)}), which a table of that name would hide; pass another "
            "--collection-name"
        )
    if found is not None and not target.overwrites:
        raise UsageError(
            f"{target.name} already has {show(shown if application else found, 200)}; pass --force "
            "to replace it, --append to add to it, or another --collection-name"
        )
    return found or name, found is not None, application


def creating(
    new: Reading, target: Target, notes: Notes, old_metric: str | None = None
) -> WritePlan:
    schema, options = new.schema, replace(target.options, **target.kept_names)
    key, vector = output_names(schema, options, notes)
    metric, store = _for_rows(options.metric or schema.metric or old_metric, schema), target.store
    if store and store.metric_for_unit_rows and not (metric or schema.is_bits):
        metric, choices = store.metric_for_unit_rows, store.usual_metrics
        new = new.with_batches(only_unit_rows(new.batches, store.name, choices, notes))
    names = {"key_name": key if schema.has_keys else None, "vector_name": vector}
    return WritePlan("create", new.with_batches(new.batches, metric=metric, **names))


def appending(
    new: Reading, database: Database, name: str, target: Target, notes: Notes
) -> WritePlan:
    is_settled = target.options.key_name or target.format.takes_late_columns
    key = None if is_settled else new.schema.key_name
    existing = ExistingCollection(database, name, target, new.schema.dim, notes, key)
    if key in existing.schema.columns:
        # The table has the source's keys under their own name, as beside a serial id.
        target = replace(target, options=replace(target.options, key_name=key))
        existing = ExistingCollection(database, name, target, new.schema.dim, notes)
    return WritePlan("append", existing.appended(new), existing)


def forcing(new: Reading, database: Database, name: str, target: Target, notes: Notes) -> WritePlan:
    """--force is about the rows, so a collection is dropped only if nothing else goes with it."""
    attachments = database.attachments(name)
    first, new = new.peeked()
    try:
        existing = ExistingCollection(database, name, target, new.schema.dim, notes)
        old = existing.schema
        mismatch = existing.mismatch(new.schema, first, attachments.generated_columns)
    except VecconvError as error:
        old, mismatch = None, str(error).removeprefix(f"{target.name}: ")
    if mismatch is not None and attachments.names:
        raise notes.error(_refusal(name, mismatch, attachments))
    old_metric = old.metric if old and not old.is_bits else None
    if old is None or mismatch is not None:
        return replace(creating(new, target, notes, old_metric), mode="replace")
    kept = {
        "metadata": {**old.metadata_without_recipe, **new.schema.metadata},
        "metric": _for_rows(old.metric or target.options.metric or new.schema.metric, old),
        "key_name": old.key_name,
        "vector_name": old.vector_name,
    }
    if kept["metric"] != old.metric and not attachments.is_ours:
        what = f"only vecconv's own tables record a metric, so {kept['metric']} is lost"
        notes.lose(what, flag="--drop-meta")
    if attachments.is_ours and not attachments.names:
        return WritePlan("replace", new.with_batches(new.batches, **kept))
    further = {
        n: its.completed_by(new.schema.further_vectors.get(n))
        for n, its in old.further_vectors.items()
    }
    new = new.with_batches(new.batches, further_vectors={**new.schema.further_vectors, **further})
    new = new if target.format.takes_late_columns else existing.conformed(new)
    return WritePlan("refill", new.with_batches(new.batches, **kept))


def _for_rows(metric: str | None, schema: Schema) -> str | None:
    """Bits have metrics of their own."""
    return metric if metric in BIT_METRICS or not schema.is_bits else None


def _refusal(name: str, mismatch: str, attachments: Attachments) -> str:
    names = attachments.names
    more = f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
    return (
        f"the new rows do not fit {show(name, 200)}: {mismatch}. Replacing it would lose "
        f"{', '.join(names[:_MOST_LISTED])}{more}. Write to another --collection-name, or drop "
        f"it first: {attachments.drop_command}"
    )
