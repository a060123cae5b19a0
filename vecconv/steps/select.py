"""Exactly the wanted keys, in their order. Memory follows the selection, not the source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import UsageError, VecconvError, counted, os_errors, show
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions
from vecconv.core.step_options import StepOptions
from vecconv.formats.support.vocabulary import read_keys
from vecconv.numeric.dtypes import is_float
from vecconv.numeric.moments import Moments
from vecconv.reading.health import name_row
from vecconv.streams.inputs import input_name, open_source
from vecconv.streams.outputs import check_target, open_output


@dataclass(frozen=True)
class Coverage:
    wanted: int
    found: int
    by_fallback: int
    """How many of those found were found only in lower case."""
    missing: tuple[str, ...]


def read_selection(
    options: StepOptions, read: ReadOptions, notes: Notes, overwrite: bool
) -> list[str] | None:
    if options.missing_out is not None:
        check_target(options.missing_out, overwrite)
    if (file := options.select_file) is None:
        return None if options.select is None else list(cast(Iterable[str], options.select))
    with open_source(file, notes.about(input_name(file))) as source:
        lines = list(read_keys(source, read))
    # A vocabulary's empty token has an id, and leaving it out would shift every later row.
    wanted = lines if source.filename.lower().endswith(".json") else list(filter(None, lines))
    if not wanted:
        raise UsageError(f"{source.name} lists no keys for --select")
    if lines[: len(wanted)] != wanted:
        source.notes.warn(f"blank lines are no keys, and get no rows (line {lines.index('') + 1})")
    return wanted


def select(
    schema: Schema,
    batches: Iterable[Batch],
    wanted: list[str],
    options: StepOptions,
    notes: Notes,
    overwrite: bool,
) -> tuple[Schema, Iterator[Batch], Coverage]:
    spellings = [wanted, list(map(str.lower, wanted))][: 2 if options.fallback else 1]
    found = _Found(schema, (key for keys in spellings for key in keys), options.duplicates, notes)
    moments = Moments(schema.dim) if options.missing in ("mean", "random") else None
    # To the very end: damage, and a better match than a fallback, may lie anywhere.
    for batch in batches:
        found.take_from(batch)
        if moments is not None:
            moments.add(batch.vectors)

    exact, last_resort = found.slots_of(spellings[0]), found.slots_of(spellings[-1])
    slots = np.where(exact >= 0, exact, last_resort)
    missing = tuple(wanted[place] for place in np.flatnonzero(slots < 0).tolist())
    by_fallback = int(np.count_nonzero(slots != exact))
    coverage = Coverage(len(wanted), len(wanted) - len(missing), by_fallback, missing)
    if options.missing_out is not None:
        _write_list(options.missing_out, missing, overwrite)
    if missing:
        _report_missing(coverage, options, notes, moments)
    if options.missing == "skip":
        wanted = [wanted[place] for place in np.flatnonzero(slots >= 0).tolist()]
        slots = slots[slots >= 0]
    # Integers make room for the filled rows; the cast that follows reports what it narrows.
    widens = moments is not None and missing and not is_float(schema.dtype)
    schema = replace(
        schema,
        dtype=np.dtype(np.float64) if widens else schema.dtype,
        rows=len(wanted),
        rows_certain=True,
        integer_keys=schema.integer_keys and bool((slots >= 0).all()),
    )
    return schema, _in_order(schema, found, wanted, slots, options, moments), coverage


class _Found:
    """A slot for each key that is looked for, filled as its row goes by."""

    def __init__(self, schema: Schema, keys: Iterable[str], duplicates: str, notes: Notes) -> None:
        self._slots = {key: slot for slot, key in enumerate(dict.fromkeys(keys))}
        self._filled = np.zeros(len(self._slots), bool)
        self._duplicates, self._notes, self._rows_seen = duplicates, notes, 0
        self.vectors = np.zeros((len(self._slots) + 1, schema.dim), schema.dtype)
        """The last row, which slot -1 names, stays zero."""
        self.columns: dict[str, list[Any]] = {
            name: [None] * len(self.vectors) for name in schema.columns
        }

    def take_from(self, batch: Batch) -> None:
        rows_by_slot: dict[int, int] = {}
        for row, slot in enumerate(map(self._slots.get, batch.keys or ())):
            if slot is not None and (not self._filled[slot] or self._replaces(batch, row)):
                rows_by_slot[slot], self._filled[slot] = row, True
        taken = batch.take(list(rows_by_slot.values()))
        self.vectors[list(rows_by_slot)] = taken.vectors
        for name, column in taken.columns.items():
            items = column.tolist() if isinstance(column, np.ndarray) else column
            for slot, item in zip(rows_by_slot, items, strict=True):
                self.columns[name][slot] = item
        self._rows_seen += len(batch)

    def slots_of(self, keys: list[str]) -> Array:
        slots = np.fromiter(map(self._slots.__getitem__, keys), np.int64, len(keys))
        return np.where(self._filled[slots], slots, -1)

    def _replaces(self, batch: Batch, row: int) -> bool:
        place = name_row(batch, row, self._rows_seen)
        if self._duplicates == "error":
            raise VecconvError(
                f"{self._notes.name}: {place}: duplicate of an earlier row; "
                "--duplicates first or last says which to select"
            )
        last = self._duplicates == "last"
        self._notes.tally(
            f"duplicate keys, the {'last' if last else 'first'} being selected", place
        )
        return last


def _write_list(location: Location, keys: Iterable[str], overwrite: bool) -> None:
    with open_output(location, overwrite=overwrite) as output, os_errors(output.name, "write"):
        output.stream.write("".join(key + "\n" for key in keys).encode(errors="backslashreplace"))
        output.finish()
        output.publish()


def _report_missing(
    coverage: Coverage, options: StepOptions, notes: Notes, moments: Moments | None
) -> None:
    missing = coverage.missing
    examples = ", ".join(map(show, missing[:5])) + ", ..." * (len(missing) > 5)
    lacks = f"lacks {len(missing):,} of the {counted(coverage.wanted, 'selected key')} ({examples})"
    if options.missing == "error":
        raise VecconvError(
            f"{notes.name}: {lacks}; pass --missing skip, zero, mean or random"
            + ", or --fallback lower" * (not options.fallback)
        )
    if moments is not None and not moments.rows:
        raise VecconvError(f"{notes.name}: {lacks}, and has no finite rows to take a mean of")
    outcome = "are left out" if options.missing == "skip" else f"get {options.missing} vectors"
    notes.warn(f"{lacks}; they {outcome}")


def _in_order(
    schema: Schema,
    found: _Found,
    keys: list[str],
    slots: Array,
    options: StepOptions,
    moments: Moments | None,
) -> Iterator[Batch]:
    random = np.random.default_rng(options.seed) if options.missing == "random" else None
    for start in range(0, len(keys), schema.batch_rows):
        here = slots[start : start + schema.batch_rows]
        vectors = found.vectors[here].astype(schema.dtype, copy=False)
        if moments is not None and (count := np.count_nonzero(here < 0)):
            noise = 0 if random is None else random.standard_normal((count, schema.dim))
            largest = float(np.nextafter(*np.array([np.inf, 0], schema.dtype)))
            vectors[here < 0] = (moments.mean + moments.deviation * noise).clip(-largest, largest)
        columns = {name: [items[slot] for slot in here] for name, items in found.columns.items()}
        yield Batch(vectors, keys[start : start + schema.batch_rows], columns)
