"""Adding rows to a store: old and new go to a fresh file, which then takes the old one's place.

So a kill leaves the old table or the new, and a reader keeps the file that it has mapped.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import cast

import numpy as np

from vecconv.cells.conversion import convert_exactly
from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.column import Column, concat_columns, take
from vecconv.core.context import Context
from vecconv.core.description import MODEL, PROMPT, STEPS
from vecconv.core.errors import DigitsLost, UsageError, VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Origin, Reading
from vecconv.core.step import Step
from vecconv.core.store import Store
from vecconv.reading.inputs import InputHeader, Inputs
from vecconv.reading.joint_schema import as_joint, total, with_joint_columns
from vecconv.reading.open import open_inputs
from vecconv.reading.scales import unscaled
from vecconv.reading.spool import spooled
from vecconv.steps.cast import Caster
from vecconv.steps.duplicates import Duplicates
from vecconv.steps.watch import Watch
from vecconv.streams.locks import locked
from vecconv.streams.storage import exists
from vecconv.writing.column_types import TypeRequirements, with_column_types
from vecconv.writing.database.unique_keys import KeySet, key_hashes
from vecconv.writing.differences import Differences, with_all_columns
from vecconv.writing.keys import without_keys
from vecconv.writing.target import Target


@dataclass(frozen=True)
class Append(Step):
    """The store's rows, untouched, and then the new ones in the store's type."""

    target: Target
    duplicates: str | None
    asked_dtype: DType | None

    def apply(self, reading: Reading, context: Context) -> Reading:
        if self.target.options.drop_keys:
            reading = without_keys(reading)
        context.enter(locked(self.target.location, required=True))
        policy = self.duplicates
        if self._merges:
            reading = _one_of_each(reading, policy if policy != "keep" else None, context)
            policy = "update"
        if exists(self.target.location):
            reading = self._after_store(reading, context)
        if policy and policy != "keep" and not context.is_up_to_date:
            reading = _one_of_each(reading, policy, context)
        return Watch(values=False).apply(reading, context)

    @property
    def _merges(self) -> bool:
        return self.target.options.sync or self.duplicates == "update"

    def _after_store(self, new: Reading, context: Context) -> Reading:
        target, notes = self.target, context.notes
        opened = context.enter(Context(Notes(target.name, quiet=True)))
        store = _open_store(target, opened)
        if opened.notes.said:
            raise VecconvError(f"{opened.notes.said[0]}; appending would lose that for good")
        old = store.schema
        self._refuse_mismatch(old, new.schema)
        context.rows_before_append = old.rows
        new = in_type_of(old, new, notes)
        if self._merges and new.schema.late_columns:
            new = with_all_columns(new, context)
        if old.columns:
            new = with_column_types(
                new, TypeRequirements("Arrow", list(old.column_types), whole_table=True), context
            )
            new = _in_column_types_of(old, new, context)
        joint = replace(
            _with_columns_of_both(store, new, notes, self._merges),
            rows=total([old.rows, new.schema.rows]),
            bits=old.bits,
            metric=old.metric or new.schema.metric,
            metadata={**old.metadata, **new.schema.metadata},
        )
        olds, news = (as_joint(rows, joint, context).batches for rows in (store, new))
        if self._merges:
            olds, news = self._merged(olds, news, new.schema.columns, joint, opened, context)
            joint = replace(joint, rows=None, rows_certain=False)
            described = {**joint.metadata, **target.options.metadata}, target.options.metric
            context.is_up_to_date &= described[0] == old.metadata and joint.columns == old.columns
            context.is_up_to_date &= (described[1] or joint.metric) == old.metric

        def batches() -> Iterator[Batch]:
            stored = KeySet()
            with opened:  # Windows cannot replace a file that is open
                for batch in olds:
                    if batch.keys and self.duplicates is None and not self._merges:
                        stored.add(key_hashes(batch.keys))
                    yield batch
            for batch in news:
                if batch.keys and (there := stored.has(key_hashes(batch.keys))).any():
                    raise notes.error(
                        "it has this key already; --duplicates update or last takes the new row, "
                        "first the old one, and keep both",
                        batch.place(int(there.argmax())),
                    )
                assert batch.source_rows is not None
                yield replace(batch, source_rows=batch.source_rows + (old.rows or 0))

        return Reading(joint, batches(), origin=Origin(notes, new.origin.format))

    def _merged(
        self,
        olds: Iterable[Batch],
        news: Iterable[Batch],
        names: tuple[str, ...],
        joint: Schema,
        opened: Context,
        context: Context,
    ) -> tuple[Iterator[Batch], Iterator[Batch]]:
        """The stored rows that stay, and then the new ones that differ, made whole by the old."""
        differences = Differences(names, self.target.format, context)
        differences.add_stored(olds)
        changes = differences.changes(Reading(joint, news), deletes=self.target.options.sync)
        context.is_up_to_date = not (any(context.changes or ()) or differences.repeats)
        changed, gone = spooled(Reading(joint, changes.changed), context), set(changes.deleted)
        lacking = [name for name in joint.columns if name not in names]
        places = {key: -1 for batch in changed.batches for key in batch.keys or () if lacking}
        kept: list[tuple[int, dict[str, Column]]] = []

        def staying() -> Iterator[Batch]:
            numbers = count()
            for batch in as_joint(_open_store(self.target, opened), joint, context).batches:
                keys = batch.keys or []
                if rows := [row for row, key in enumerate(keys) if key in places]:
                    places.update((keys[row], next(numbers)) for row in rows)
                    kept.append((len(rows), {n: take(batch.columns[n], rows) for n in lacking}))
                yield batch.filter(np.array([key not in gone for key in keys], bool))

        def differing() -> Iterator[Batch]:
            columns = concat_columns(kept) if kept else {}
            for batch in changed.batches:
                rows = [places[key] for key in batch.keys or () if kept]
                own = {name: take(column, rows) for name, column in columns.items()}
                yield replace(batch, columns={**batch.columns, **own})
            yield from changes.added

        return filter(len, staying()), differing()

    def _refuse_mismatch(self, store: Schema, new: Schema) -> None:
        target = self.target
        if self.asked_dtype is not None and self.asked_dtype != store.dtype:
            raise UsageError(f"{target.name} holds {store.dtype}, not --dtype {self.asked_dtype}")
        refuse_mismatch(store, new, target)
        if new.is_bits and (store.dtype != np.uint8 or store.bits not in (None, new.bits)):
            held = f"{store.bits} bits" if store.is_bits else store.dtype
            raise VecconvError(
                f"{target.name}: cannot append rows of {new.bits} bits to rows of {held}"
            )


def _one_of_each(reading: Reading, policy: str | None, context: Context) -> Reading:
    step = Duplicates(policy or "error")
    step.check(reading.schema, reading.name)
    return step.apply(reading, context)


def refuse_mismatch(store: Schema, new: Schema, target: Target) -> None:
    cannot = f"{target.name}: cannot {'add' if target.options.sync else 'append'}"
    if new.dim != store.dim:
        raise VecconvError(f"{cannot} rows of {new.dim} values to rows of {store.dim}")
    if new.has_keys != store.has_keys:
        remedy = "--drop-keys" if new.has_keys else "--keys-file"
        which = "with keys to rows without" if new.has_keys else "without keys to rows with keys"
        raise VecconvError(f"{cannot} rows {which}; see {remedy}")
    if (metric := target.options.metric or new.metric) and store.metric not in (None, metric):
        if target.options.metric:
            raise UsageError(f"{target.name} is searched by {store.metric}, not --metric {metric}")
        remedy = f"; if they belong together, pass --metric {store.metric}"
        raise VecconvError(
            f"{cannot} rows that are searched by {metric} to rows searched by {store.metric}"
            + remedy * (store.metric in Store.metrics)
        )
    asked = target.options.metadata
    # Where --embed made both, a prompt that is not recorded is none.
    unsaid = {PROMPT: ""} if STEPS in store.metadata and STEPS in new.metadata else {}
    stored = {**unsaid, **store.metadata}
    for name, value in {**unsaid, **new.metadata, **asked}.items():
        # --meta may change any entry but the model, as the old rows stay that model's.
        if (old := stored.get(name, value)) != value and (name == MODEL or name not in asked):
            raise VecconvError(
                f"{cannot} rows whose {show(name)} is {show(value, 200)} to rows where it is "
                f"{show(old, 200)}; if they belong together, give that value with --meta"
            )


def _open_store(target: Target, context: Context) -> Reading:
    return open_inputs(Inputs.of_file(target.location, target.format.name, ReadOptions()), context)


def stored_type(target: Target) -> str | None:
    """Of the values in the store, if there is one yet."""
    if not exists(target.location):
        return None
    with Context(Notes(target.name, quiet=True)) as context:
        # On Windows, even this short look would make another appender's rename fail.
        context.enter(locked(target.location, required=True))
        schema = _open_store(target, context).schema
    return "float32" if schema.scaled else schema.dtype.name


def _in_column_types_of(store: Schema, new: Reading, context: Context) -> Reading:
    """The new rows, with the store's type for each column whose values it holds as they are."""
    own = new.schema.column_types
    kinds = {n: k for n, k in store.column_types.items() if n in new.schema.columns and own[n] != k}
    if not kinds:
        return new
    spool = spooled(new, context)
    for batch in spool.batches:
        kinds = {n: k for n, k in kinds.items() if convert_exactly(batch.columns[n], k) is not None}

    def batches() -> Iterator[Batch]:
        for batch in spool.batches:
            typed = {n: convert_exactly(batch.columns[n], kind) for n, kind in kinds.items()}
            yield replace(batch, columns={**batch.columns, **cast(dict[str, Column], typed)})

    return spool.with_batches(batches(), column_types={**own, **kinds})


def _with_columns_of_both(store: Reading, new: Reading, notes: Notes, merges: bool) -> Schema:
    headers = [InputHeader.of(r) for r in (store, new)]
    quiet = Notes(notes.name, quiet=True)
    joint = with_joint_columns(new.schema, headers, None, quiet)
    for name, kind in store.schema.column_types.items():
        if name not in joint.column_types:
            raise notes.error(
                f"cannot append rows whose column {show(name)} is {new.schema.column_types[name]} "
                f"to rows where it is {kind}; leave it out with --keep"
            )
    for warning in quiet.said:
        if not (merges and f"is not in {new.name}," in warning):  # such a column keeps its values
            notes.repeat(warning)
    names = {"key_name": store.schema.key_name, "vector_name": store.schema.vector_name}
    return replace(joint, fixed_size=store.schema.fixed_size, **names)  # type: ignore[arg-type]


def in_type_of(store: Schema, new: Reading, notes: Notes) -> Reading:
    if (
        store.dtype == np.float64
        and new.schema.dtype == np.float32
        and new.origin.is_typed_by_digits
    ):
        raise DigitsLost(f"{notes.name}: it holds float64, but the new text was read as float32")
    if (new.schema.dtype, new.schema.scaled) == (store.dtype, store.scaled):
        return new

    def batches() -> Iterator[Batch]:
        caster = Caster(store.dtype, notes, scaled=store.scaled)
        yield from caster.over(unscaled(new).batches)
        if error := caster.largest_error:
            raise notes.error(
                f"it holds {store.dtype}, which would change the new values by up to {error:.3g}; "
                f"pass --dtype {store.dtype} to round them"
            )

    return new.with_batches(batches(), dtype=store.dtype, scaled=store.scaled)
