"""Exactly the wanted keys, in their order. Memory follows the selection, not the source."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.column import take
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, counted, show
from vecconv.core.location import Location, optional_input, optional_output
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading, RowFilter
from vecconv.core.report import Coverage
from vecconv.core.source import Source
from vecconv.core.step import Step
from vecconv.core.step_options import StepOptions
from vecconv.formats.support.vocabulary import read_keys
from vecconv.numeric.dtypes import is_float
from vecconv.numeric.moments import Moments
from vecconv.steps.duplicates import require_keys
from vecconv.steps.found_rows import FoundRows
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
        found = FoundRows(reading, (key for keys in spellings for key in keys), options.duplicates)
        moments = Moments(schema.dim) if options.missing in ("mean", "random") else None
        if moments is None:
            reading.takes_filter(RowFilter([], True, found.masks, len(wanted)))
        # To the very end: a duplicate, or a better match than a fallback, may lie anywhere.
        for batch in reading.batches:
            found.take_from(batch)
            if moments is not None:
                moments.add(batch.vectors)
        exact, last_resort = found.slots_of(spellings[0]), found.slots_of(spellings[-1])
        slots = np.where(exact >= 0, exact, last_resort)
        counts = np.array([key != options.pad for key in wanted], bool)
        by_fallback, unknown = int((counts & (slots != exact)).sum()), counts & (slots < 0)
        if reading.compose:
            found.put(reading.compose(_keys_at(wanted, unknown)))
            slots = np.where(unknown, found.slots_of(wanted), slots)
        absent, total = counts & (slots < 0), int(counts.sum())
        missing = tuple(_keys_at(wanted, absent))
        composed = int(unknown.sum()) - len(missing)
        context.coverage = Coverage(total, total - len(missing), by_fallback, missing, composed)
        self._list_missing(missing, context)
        if missing:
            _report_missing(context.coverage, options, reading, moments)
        if options.missing == "skip":
            wanted, slots = _keys_at(wanted, ~absent), slots[~absent]
        batches: Iterable[Batch] = found.in_order(wanted, slots)
        if moments is not None and missing:
            # Integers make room for the filled rows; the cast that follows reports what it narrows.
            schema = (
                schema if is_float(schema.dtype) else replace(schema, dtype=np.dtype(np.float64))
            )
            batches = _filled(batches, absent, schema, moments, options)
        if (slots < 0).any():
            schema = replace(schema, key_type=None, integer_keys=False)
        return replace(reading, compose=None).with_batches(
            batches,
            dtype=schema.dtype,
            rows=len(wanted),
            rows_certain=True,
            integer_keys=schema.integer_keys,
            key_type=schema.key_type,
        )

    def _wanted(self, notes: Notes) -> list[str]:
        if self.reads():
            with open_source(self.reads()[0], notes) as source:
                wanted = read_wanted(source, self.read, self.options.pad)
        else:
            wanted = list(cast(Iterable[str], self.options.select))
        require_pad(wanted, self.options.pad)
        return wanted

    def _list_missing(self, keys: tuple[str, ...], context: Context) -> None:
        for location in self.writes():
            output = context.enter(open_output(location, overwrite=self.overwrite, is_text=True))
            output.write("".join(key + "\n" for key in keys).encode(errors="backslashreplace"))
            if keys and self.options.missing == "error":
                output.commit()
            else:
                context.side_outputs.append(output)


def _keys_at(keys: list[str], chosen: Array) -> list[str]:
    return cast(list[str], take(keys, np.flatnonzero(chosen)))


def _report_missing(
    coverage: Coverage, options: StepOptions, reading: Reading, moments: Moments | None
) -> None:
    missing, notes, format = coverage.missing, reading.notes, reading.origin.format
    could_compose = format is not None and "subwords" in format.options and not reading.compose
    hint = "; with n-grams in the model, --subwords composes them" * could_compose
    examples = ", ".join(map(show, missing[:5])) + ", ..." * (len(missing) > 5)
    lacks = f"lacks {len(missing):,} of the {counted(coverage.wanted, 'selected key')} ({examples})"
    if options.missing == "error":
        raise notes.error(
            f"{lacks}; pass --missing skip, zero, mean or random"
            + ", or --fallback lower" * (not options.fallback)
            + hint
        )
    if moments is not None and not moments.rows:
        raise notes.error(f"{lacks}, and has no finite rows to take a mean of")
    outcome = "are left out" if options.missing == "skip" else f"get {options.missing} vectors"
    notes.remark(f"{lacks}; they {outcome}{hint}")


def _filled(
    batches: Iterable[Batch], missing: Array, schema: Schema, moments: Moments, options: StepOptions
) -> Iterator[Batch]:
    random = np.random.default_rng(options.seed) if options.missing == "random" else None
    largest = float(np.nextafter(*np.array([np.inf, 0], schema.dtype)))
    for batch in batches:
        vectors = batch.vectors.astype(schema.dtype, copy=False)
        absent, missing = missing[: len(batch)], missing[len(batch) :]
        noise = 0 if random is None else random.standard_normal((absent.sum(), schema.dim))
        vectors[absent] = (moments.mean + moments.deviation * noise).clip(-largest, largest)
        yield replace(batch, vectors=vectors)


_REMEDY = "--pad '<pad>' puts a row of zeros there, and keeps the numbering"


def read_wanted(source: Source, read: ReadOptions, pad: str | None) -> list[str]:
    def first_key() -> str:
        if pad is None:
            raise source.error(f"its ids start at 1, so no token has row 0; {_REMEDY}")
        return pad

    lines = list(read_keys(source, read, first_key))
    # A vocabulary's empty token has an id, and leaving it out would shift every later row.
    if source.filename.lower().endswith(".json") and lines:
        return lines
    if not any(lines):
        raise UsageError(f"{source.name} lists no keys for --select")
    while not lines[-1]:
        lines.pop()
    if "" in lines and pad is None:
        problem = "is blank, and leaving it out would move every key after it up a row"
        place = f"line {lines.index('') + 1}"
        raise source.error(f"{problem}; {_REMEDY}, or else delete the line", place)
    return [line or pad or "" for line in lines]


def require_pad(wanted: list[str], pad: str | None) -> None:
    if pad is not None and pad not in wanted:
        first = f", such as the first, {show(wanted[0])}" if wanted else ""
        raise UsageError(
            f"--pad {show(pad)} is not among the selected keys, and a new row would shift their "
            f"numbers; add it to the list, or name one of them{first}"
        )
