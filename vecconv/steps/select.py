"""Exactly the wanted keys, in their order. Memory follows the selection, not the source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import Column, concat_columns, take
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, counted, show
from vecconv.core.location import Location, optional_input, optional_output
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.report import Coverage
from vecconv.core.step import Step
from vecconv.core.step_options import StepOptions
from vecconv.formats.support.vocabulary import read_keys
from vecconv.numeric.dtypes import is_float
from vecconv.numeric.moments import Moments
from vecconv.steps.duplicates import require_keys
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import check_target, open_output


@dataclass(frozen=True)
class Select(Step):
    options: StepOptions
    read: ReadOptions
    overwrite: bool
    flag = "--select"
    needs_whole_table = "a key may be in any shard"

    def reads(self) -> list[Location]:
        return list(filter(None, [optional_input(self.options.select_file)]))

    def writes(self) -> list[Location]:
        return list(filter(None, [optional_output(self.options.missing_out)]))

    def check_files(self) -> None:
        for output in self.writes():
            check_target(output, self.overwrite)

    def check(self, schema: Schema, name: str) -> Schema:
        return require_keys(schema, name, self.flag)

    def apply(self, reading: Reading, context: Context) -> Reading:
        schema, options, wanted = reading.schema, self.options, self._wanted(context.notes)
        spellings = [wanted, list(map(str.lower, wanted))][: 2 if options.fallback else 1]
        found = _Found(reading, (key for keys in spellings for key in keys), options.duplicates)
        moments = Moments(schema.dim) if options.missing in ("mean", "random") else None
        # To the very end: damage, and a better match than a fallback, may lie anywhere.
        for batch in reading.batches:
            found.take_from(batch)
            if moments is not None:
                moments.add(batch.vectors)
        exact, last_resort = found.slots_of(spellings[0]), found.slots_of(spellings[-1])
        slots = np.where(exact >= 0, exact, last_resort)
        missing = tuple(wanted[place] for place in np.flatnonzero(slots < 0).tolist())
        by_fallback = int(np.count_nonzero(slots != exact))
        context.coverage = Coverage(len(wanted), len(wanted) - len(missing), by_fallback, missing)
        self._list_missing(missing, context)
        if missing:
            _report_missing(context.coverage, options, reading.notes, moments)
        if options.missing == "skip":
            wanted, slots = (
                cast(list[str], take(wanted, np.flatnonzero(slots >= 0))),
                slots[slots >= 0],
            )
        batches: Iterable[Batch] = found.in_order(wanted, slots)
        if moments is not None and missing:
            # Integers make room for the filled rows; the cast that follows reports what it narrows.
            schema = (
                schema if is_float(schema.dtype) else replace(schema, dtype=np.dtype(np.float64))
            )
            batches = _filled(batches, schema, moments, options)
        if (slots < 0).any():
            schema = replace(schema, key_type=None, integer_keys=False)
        return reading.with_batches(
            batches,
            dtype=schema.dtype,
            rows=len(wanted),
            rows_certain=True,
            integer_keys=schema.integer_keys,
            key_type=schema.key_type,
        )

    def _wanted(self, notes: Notes) -> list[str]:
        if not self.reads():
            return list(cast(Iterable[str], self.options.select))
        with open_source(self.reads()[0], notes) as source:
            lines = list(read_keys(source, self.read))
        # A vocabulary's empty token has an id, and leaving it out would shift every later row.
        wanted = lines if source.filename.lower().endswith(".json") else list(filter(None, lines))
        if not wanted:
            raise UsageError(f"{source.name} lists no keys for --select")
        if lines[: len(wanted)] != wanted:
            line = lines.index("") + 1
            source.notes.warn(f"blank lines are no keys, and get no rows (line {line})")
        return wanted

    def _list_missing(self, keys: tuple[str, ...], context: Context) -> None:
        for location in self.writes():
            output = context.enter(open_output(location, overwrite=self.overwrite))
            output.write("".join(key + "\n" for key in keys).encode(errors="backslashreplace"))
            if keys and self.options.missing == "error":
                output.commit()
            else:
                context.side_outputs.append(output)


class _Found:
    """A slot for each key that is looked for. The last, which -1 names, stays zero and null."""

    def __init__(self, reading: Reading, keys: Iterable[str], duplicates: str) -> None:
        self._schema, self._notes, self._duplicates = reading.schema, reading.notes, duplicates
        self._slots = {key: slot for slot, key in enumerate(dict.fromkeys(keys))}
        count = len(self._slots) + 1
        self._filled = np.zeros(count, bool)
        self._vectors = np.zeros((count, self._schema.dim), self._schema.dtype)
        self._scales = np.zeros(count, np.float32) if self._schema.scaled else None
        self._source_rows = np.full(count, -1)
        # Columns are kept in the order in which they came, after a row of nulls.
        self._parts: list[tuple[int, dict[str, Column]]] = [(1, {})]
        self._places, self._taken = np.zeros(count, np.int64), 1

    def take_from(self, batch: Batch) -> None:
        rows_by_slot: dict[int, int] = {}
        for row, slot in enumerate(map(self._slots.get, batch.keys or ())):
            if slot is not None and (not self._filled[slot] or self._replaces(batch, row)):
                rows_by_slot[slot], self._filled[slot] = row, True
        taken, slots = batch.take(list(rows_by_slot.values())), list(rows_by_slot)
        self._vectors[slots], self._source_rows[slots] = taken.vectors, taken.source_rows
        if self._scales is not None:
            self._scales[slots] = taken.scales
        self._places[slots] = np.arange(self._taken, self._taken + len(slots))
        self._taken += len(slots)
        self._parts.append((len(slots), dict(taken.columns)))

    def slots_of(self, keys: list[str]) -> Array:
        slots = np.fromiter(map(self._slots.__getitem__, keys), np.int64, len(keys))
        return np.where(self._filled[slots], slots, -1)

    def in_order(self, keys: list[str], slots: Array) -> Iterator[Batch]:
        columns, step = concat_columns(self._parts), self._schema.batch_rows
        for start in range(0, len(keys), step):
            here = slots[start : start + step]
            batch = Batch(
                self._vectors[here],
                keys[start : start + step],
                {name: take(column, self._places[here]) for name, column in columns.items()},
                None if self._scales is None else self._scales[here],
                source_rows=self._source_rows[here],
            )
            yield batch if self._taken > 1 or columns else batch.with_columns_of(self._schema)

    def _replaces(self, batch: Batch, row: int) -> bool:
        if self._duplicates == "error":
            problem = "duplicate of an earlier row; --duplicates first or last says which to select"
            raise self._notes.error(problem, batch.place(row))
        which = "last" if self._duplicates == "last" else "first"
        self._notes.tally(f"duplicate keys, the {which} being selected", batch.place(row))
        return which == "last"


def _report_missing(
    coverage: Coverage, options: StepOptions, notes: Notes, moments: Moments | None
) -> None:
    missing = coverage.missing
    examples = ", ".join(map(show, missing[:5])) + ", ..." * (len(missing) > 5)
    lacks = f"lacks {len(missing):,} of the {counted(coverage.wanted, 'selected key')} ({examples})"
    if options.missing == "error":
        raise notes.error(
            f"{lacks}; pass --missing skip, zero, mean or random"
            + ", or --fallback lower" * (not options.fallback)
        )
    if moments is not None and not moments.rows:
        raise notes.error(f"{lacks}, and has no finite rows to take a mean of")
    outcome = "are left out" if options.missing == "skip" else f"get {options.missing} vectors"
    notes.warn(f"{lacks}; they {outcome}")


def _filled(
    batches: Iterable[Batch], schema: Schema, moments: Moments, options: StepOptions
) -> Iterator[Batch]:
    random = np.random.default_rng(options.seed) if options.missing == "random" else None
    largest = float(np.nextafter(*np.array([np.inf, 0], schema.dtype)))
    for batch in batches:
        assert batch.source_rows is not None
        vectors, absent = batch.vectors.astype(schema.dtype, copy=False), batch.source_rows < 0
        noise = 0 if random is None else random.standard_normal((absent.sum(), schema.dim))
        vectors[absent] = (moments.mean + moments.deviation * noise).clip(-largest, largest)
        yield replace(batch, vectors=vectors)
