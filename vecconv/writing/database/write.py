"""Conform, write in a transaction, verify, commit."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, listed
from vecconv.core.notes import Notes
from vecconv.core.options import WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.core.store import Changes, Database, Store, Transaction
from vecconv.frameworks.registry import extended
from vecconv.stores.connection import client_errors, connected
from vecconv.writing.conform import conform
from vecconv.writing.database.draft import drafted
from vecconv.writing.database.further_vectors import with_matrix_named, with_vectors_fitted
from vecconv.writing.database.merging import compared, stored_rows
from vecconv.writing.database.mode import (
    Lock,
    WritePlan,
    appending,
    creating,
    forcing,
    locked_collection,
)
from vecconv.writing.database.outcome import Outcome
from vecconv.writing.database.unique_keys import KeySet, unique
from vecconv.writing.database.verify import Verifier
from vecconv.writing.framework import Application, as_plain_columns, with_text
from vecconv.writing.stage import RowCounter, with_keys_that_fit
from vecconv.writing.target import Target


def write_collection(reading: Reading, store: Store, target: Target, context: Context) -> Report:
    _refuse_bits(reading.schema, store, target)
    notes, outcome = context.notes, Outcome(context.notes)
    context.enter_outermost(outcome.told())
    with (
        outcome.excused(),
        drafted(target.location, store, outcome) as draft,
        connected(store, target.location, notes, draft, context.kept) as database,
        client_errors(target.location, "write"),
    ):
        plan = _planned(reading, database, target, context, database.lock)
        database, name, application, target, write = plan
        reading, existing, keys = write.reading, write.appended_to, KeySet()
        if existing and target.duplicates == "first":
            reading = reading.with_batches(existing.without_stored(reading.batches))
        batches = unique(reading.batches, keys, existing.keys if existing else None, notes)
        reading, changes, mode = reading.with_batches(batches), None, write.mode
        outcome.is_resumable = target.merges and not store.has_transactions(target.location)
        if (existing and target.merges) or outcome.is_resumable:
            reading, changes = compared(reading, existing, target, context)
            mode, keys = "merge", KeySet()
            if not existing:  # under its name from the start, so that a second run can go on
                with database.begin(name, reading.schema, "create") as transaction:
                    transaction.write(())
                    transaction.commit()
        # Without transactions, a killed run may have left its mark.
        has_more = outcome.is_resumable or target.options.index
        if context.changes and not (any(context.changes) or has_more):
            report = _report(reading.schema, target)
        else:
            with database.begin(name, reading.schema, mode) as transaction:
                report = _fill(transaction, reading, changes, keys, target, context)
                outcome.commit(transaction, name)
    context.rows_before_append = before = existing.rows if existing else None
    grown = context.changes.added - context.changes.deleted if context.changes else report.rows
    report = replace(report, collection=name, rows=grown + (before or 0))
    return application.reported(report, reading.schema, target, context) if application else report


def unwritten_changes(reading: Reading, target: Target, context: Context) -> Changes:
    """What a sync would do to a collection that is there. The database is only read."""
    assert target.store is not None
    with connected(target.store, target.location, context.notes) as database:
        *_, target, write = _planned(reading, database, target, context, lambda name: None)
        return compared(write.reading, write.appended_to, target, context)[1]


def _planned(
    reading: Reading, database: Database, target: Target, context: Context, lock: Lock
) -> tuple[Database, str, Application | None, Target, WritePlan]:
    """Where the rows go, and the rows as they will be there."""
    store, notes = target.store, context.notes
    assert store is not None
    name, exists, application = locked_collection(database, reading.schema, target, notes, lock)
    if application:
        database = extended(database, store, notes)
        stored = stored_rows(application, database, name, target, notes)
        reading, target = application.laid_out(reading, target, context, stored)
    else:
        reading = as_plain_columns(reading, target, context.notes)
    reading = with_keys_that_fit(conform(reading, target, context), target, notes)
    reading = with_text(_without_loss(reading, store, notes))
    if exists:
        target = with_matrix_named(reading.schema, database, name, target)
    if not exists:
        write = creating(reading, target, notes)
    elif target.options.append:
        write = appending(reading, database, name, target, notes)
    else:
        write = forcing(reading, database, name, target, notes)
    reading = write.reading
    if application:
        reading = reading.with_batches(reading.batches, framework=application.framework.name)
    reading = _with_index(reading, store, target.options)
    _refuse_metric(reading.schema, store, notes, is_new := write.mode in ("create", "replace"))
    reading = with_vectors_fitted(reading, store, target, is_new, context)
    return database, name, application, target, replace(write, reading=reading)


def _without_loss(reading: Reading, store: Store, notes: Notes) -> Reading:
    """A database has no side files for what it cannot hold."""
    if reading.schema.metadata and not store.holds_metadata:
        what = f"{store.name} has no place for the metadata {listed(reading.schema.metadata)}"
        notes.lose(what, flag="--drop-meta")

    def bare(batch: Batch) -> Batch:  # a column may first appear in any batch
        if batch.columns:
            what = f"{store.name} has no place for the columns {listed(batch.columns)}"
            raise notes.error(f"{what}; pass --keep '' to do without")
        return batch

    return reading if store.holds_columns else reading.with_batches(map(bare, reading.batches))


def _with_index(reading: Reading, store: Store, options: WriteOptions) -> Reading:
    """--index overrules the source's, but keeps the parameters of one of that kind."""
    schema, index = reading.schema, options.index
    if index in (None, schema.settings.get(store.name, {}).get("index")):
        return reading
    settings = {**schema.settings, store.name: {} if index == "none" else {"index": index}}
    return reading.with_batches(
        reading.batches, settings=settings, metric=schema.metric or options.metric
    )


def _refuse_bits(schema: Schema, store: Store, target: Target) -> None:
    if schema.is_bits and not store.holds_bits:
        raise UsageError(
            f"{target.name}: {store.name} cannot hold packed bits, and would search their bytes "
            "as floats; write the vectors as they were before --binarize"
        )
    if schema.is_bits and target.options.metric:
        raise UsageError("bits are searched by Hamming distance, so leave --metric out")


def _refuse_metric(schema: Schema, store: Store, notes: Notes, is_new: bool) -> None:
    if is_new and schema.is_bits and schema.metric not in (None, "hamming", *store.metrics):
        notes.warn(f"{store.name} searches bits by hamming, so {schema.metric} is only recorded")
    elif is_new and not schema.is_bits and schema.metric not in (None, *store.metrics):
        raise UsageError(
            f"{notes.name}: {store.name} cannot search by {schema.metric}; "
            f"pass --metric {' or '.join(store.usual_metrics)}"
        )


def _fill(
    transaction: Transaction,
    reading: Reading,
    changes: Changes | None,
    keys: KeySet,
    target: Target,
    context: Context,
) -> Report:
    store, schema, notes = target.store, reading.schema, context.notes
    assert store is not None
    tolerance = store.tolerance(metric := schema.metric or "cosine", target.location)
    counters, altering = list[RowCounter](), _Altering(store, metric, tolerance)
    verifier = None
    if target.options.verify:
        verifier = Verifier(schema, store, target.location, context)

    def watched(batches: Iterable[Batch]) -> Iterator[Batch]:
        counters.append(RowCounter(None))
        batches = unique(batches, keys, None, notes) if changes else batches
        batches = altering.over(counters[-1].over(batches))
        return verifier.over(batches) if verifier else batches

    if changes:
        transaction.merge(
            replace(changes, added=watched(changes.added), changed=watched(changes.changed))
        )
    else:
        transaction.write(watched(reading.batches))
    if not all(counter.finished for counter in counters):
        raise notes.error("the writer left rows out")
    notes.flush()
    altering.report(verifier.check(transaction, keys, target) if verifier else None, context)
    return replace(
        _report(schema, target),
        rows=counters[0].rows,
        not_verified=verifier.not_verified if verifier else (),
        columns=tuple(dict.fromkeys((*schema.columns, *counters[0].columns))),
    )


def _report(schema: Schema, target: Target) -> Report:
    return Report(
        target=target.name,
        target_format=target.format.name,
        rows=0,
        dim=schema.dim,
        metric=schema.metric,
        dtype=schema.dtype.name,
        size=None,
        keys_file=None,
        warnings=(),
        verified=target.options.verify,
        columns=schema.columns,
    )


def _is_scaled(given: Array, stored: Array) -> bool:
    return np.allclose(stored * np.linalg.norm(given.astype(np.float64)), given)


class _Altering:
    """How far a database takes values from those that it is given."""

    def __init__(self, store: Store, metric: str, tolerance: float) -> None:
        self._store, self._metric, self._tolerance, self._foreseen = store, metric, tolerance, 0.0
        self._only_scales = False

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            stored = self._store.stored_vectors(batch.vectors, self._metric)
            if stored is not batch.vectors:
                errors = np.abs(stored.astype(np.float64) - batch.vectors).max(axis=1)
                if errors.max(initial=0) > self._foreseen:
                    self._foreseen = float(errors[row := errors.argmax()])
                    self._only_scales = _is_scaled(batch.vectors[row], stored[row])
            yield batch

    def report(self, measured: float | None, context: Context) -> None:
        alters = f"{self._store.name} alters values under {self._metric}"
        if error := measured or self._foreseen:
            context.largest_error = max(error, context.largest_error or 0)
            context.notes.remark(
                f"{self._store.name} scales rows to length 1 under {self._metric} (largest change "
                f"{error:.3g}): their cosines stay the same, but their lengths are lost. "
                "A collection made with --metric dot or l2 keeps the values"
                if self._only_scales
                else f"{alters} (largest error {error:.3g})"
            )
        elif measured is None and self._tolerance:
            bound = f"by at most {self._tolerance:.3g} of a row's largest"
            context.notes.remark(f"{alters}, {bound}; --verify measures the largest error")
