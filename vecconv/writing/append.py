"""Adding rows to a store: old and new go to a fresh file, which then takes the old one's place.

So a kill leaves the old table or the new, and a reader keeps the file that it has mapped.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import UsageError, VecconvError, os_errors, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.reading.health import watch_duplicates
from vecconv.reading.open import Input, open_rows
from vecconv.reading.sidecars import divert_keys
from vecconv.steps.cast import Caster, unscaled
from vecconv.steps.duplicates import without_duplicates
from vecconv.steps.order import Steps
from vecconv.writing.target import Target


@contextmanager
def open_store(target: Target, notes: Notes) -> Iterator[Input | None]:
    """The rows so far, if there are any, with other appenders kept waiting."""
    from filelock import FileLock

    path = Path(os.path.realpath(os.path.expanduser(target.location)))
    with ExitStack() as stack:
        with os_errors(target.name, "write"):
            path.parent.stat()  # the lock would create a misspelt folder
            stack.enter_context(FileLock(path.with_name(f".{path.name}.lock")))
        if not path.exists():
            yield None
            return
        yield stack.enter_context(
            open_rows(target.location, target.format.name, ReadOptions(), notes)
        )


def _refuse_misfit(store: Schema, new: Schema, read: ReadOptions, target: Target) -> None:
    if read.dtype is not None and read.dtype != store.dtype:
        raise UsageError(f"{target.name} holds {store.dtype}, not --dtype {read.dtype}")
    cannot = f"{target.name}: cannot append"
    if new.dim != store.dim:
        raise VecconvError(f"{cannot} rows of {new.dim} values to rows of {store.dim}")
    if new.has_keys != store.has_keys:
        remedy = "--drop-keys" if new.has_keys else "--keys-file"
        which = "with keys to rows without" if new.has_keys else "without keys to rows with keys"
        raise VecconvError(f"{cannot} rows {which}; see {remedy}")
    for name, value in new.metadata.items():
        if store.metadata.get(name, value) != value and name not in target.options.metadata:
            raise VecconvError(
                f"{cannot} rows whose {show(name)} is {show(value)} to rows where it is "
                f"{show(store.metadata[name])}; if they belong together, settle it with --meta"
            )


def appended(
    store: Input,
    new: Schema,
    batches: Iterable[Batch],
    steps: Steps,
    target: Target,
    stack: ExitStack,
) -> tuple[Schema, Iterator[Batch]]:
    """The store's rows, untouched, and then the new ones in the store's type."""
    old, notes, policy = store.schema, steps.notes, steps.options.duplicates
    if target.options.drop_keys:
        new, batches = replace(new, has_keys=False), divert_keys(batches, None)
    _refuse_misfit(old, new, steps.read, target)
    if policy != "keep" and not old.has_keys:
        raise UsageError(f"{target.name} has no keys, which --duplicates needs")
    if old.dtype == np.float64 and new.dtype == np.float32:
        notes.warn(
            "it holds float64, but the new values were read as float32; "
            "from text, --dtype float64 keeps every digit"
        )
    if (new.dtype, new.scaled) != (old.dtype, old.scaled):
        batches = _as_stored(old, unscaled(new, batches)[1] if new.scaled else batches, notes)
    schema = replace(
        new,
        dtype=old.dtype,
        scaled=old.scaled,
        rows=None if new.rows is None or old.rows is None else old.rows + new.rows,
        integer_keys=old.integer_keys and new.integer_keys,
        metadata={**old.metadata, **new.metadata},
    )
    joined = chain(store.batches, batches)
    if policy != "keep":
        return stack.enter_context(
            without_duplicates(schema, joined, policy, notes, target.scratch)
        )
    return schema, watch_duplicates(joined, notes)


def _as_stored(store: Schema, batches: Iterable[Batch], notes: Notes) -> Iterator[Batch]:
    caster = Caster(store.dtype, notes, scaled=store.scaled)
    yield from caster.over(batches)
    if error := caster.largest_error:
        notes.warn(
            f"it holds {store.dtype}, so the new values were narrowed (largest error {error:.3g})"
        )
