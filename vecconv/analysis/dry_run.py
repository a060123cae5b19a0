"""The keys that a sync would touch, by the sync's own comparison."""

from dataclasses import replace

from vecconv.core.context import Context
from vecconv.core.errors import VecconvError
from vecconv.core.notes import Notes
from vecconv.core.options import WriteOptions
from vecconv.core.reading import Reading
from vecconv.frameworks.registry import marked
from vecconv.pipeline.job import Job
from vecconv.pipeline.run import read
from vecconv.stores.connection import client_errors
from vecconv.writing.database.write import unwritten_changes
from vecconv.writing.framework import with_text
from vecconv.writing.target import Target


def sync_changes(old: Job, stored: Reading, new: Job) -> dict[str, list[str]] | None:
    """None unless `old` is a collection that could be synced from `new`."""
    if not (store := old.inputs.store) or new.has_stream or old.inputs.options.limit is not None:
        return None
    location, context = old.inputs.locations[0], Context(Notes("", quiet=True))
    options = WriteOptions(sync=True, append=True, collection_name=stored.origin.collection)
    if "vector_name" in store.options and old.inputs.options.vector:
        options = replace(options, vector_name=stored.schema.vector_name)
    target = Target(location, store, options, chosen_by_name=False)
    try:
        with read(new, context) as rows, client_errors(location, "read"):
            rows = with_text(marked(rows)) if target.has_layouts else rows
            changes = unwritten_changes(rows, target, context)
            added, changed = (
                [key for batch in batches for key in batch.keys or ()]
                for batches in (changes.added, changes.changed)
            )
    except VecconvError:
        return None
    return {"added": added, "changed": changed, "deleted": changes.deleted}
