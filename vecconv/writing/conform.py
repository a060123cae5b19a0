"""Adapting a table to what its target can hold. Nothing is dropped or changed in silence."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from vecconv.core.arrow_sizes import in_small_pieces
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, DType
from vecconv.core.context import Context
from vecconv.core.description import Description
from vecconv.core.format import Container
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.numeric.dtypes import best_of, holds_exactly
from vecconv.reading.health import nonfinite_rows
from vecconv.steps.cast import Caster
from vecconv.writing.column_types import TypeRequirements, with_column_types
from vecconv.writing.target import Target


def conform(reading: Reading, target: Target, context: Context) -> Reading:
    """The table with all but the text of its keys as the target needs it."""
    format, notes, schema = target.format, context.notes, reading.schema
    if not (schema.rows_certain or context.may_start_again):
        reading = reading.with_batches(reading.batches, rows=None)
    reading = _conform_values(reading, format, notes)
    keeps_ids_apart = target.store and format.takes_late_columns
    if "key_name" in format.options and not (target.options.key_name or keeps_ids_apart):
        reading = _with_id_moved(reading, notes)
    if schema.column_types:
        reading = reading.with_batches(chain.from_iterable(map(in_small_pieces, reading.batches)))
    reading = _described(reading, target, context)
    is_typed = format.takes_late_columns or (target.layout and target.layout.states_types)
    if target.carries_columns and not is_typed:
        reading = with_column_types(reading, _needs(reading, target), context)
    if target.numbers_rows(reading.schema):
        notes.remark(f"{format.name} needs keys, so the rows got their numbers (from 0) as keys")
        is_integer = bool(target.store) or "key_name" in format.options
        reading = reading.with_batches(
            _numbered(reading.batches), has_keys=True, integer_keys=is_integer
        )
    for name in () if reading.schema.has_keys else ("keys_out", "key_name"):
        if getattr(target.options, name) is not None:
            notes.warn(f"the rows have no keys, so {target.options.flag(name)} does not apply")
    return reading


def _with_id_moved(reading: Reading, notes: Notes) -> Reading:
    """A store that keeps its ids apart may have a field of their name as well."""
    schema, moved = reading.schema, f"metadata.{KEY_NAME}"
    may_clash = KEY_NAME in schema.columns or schema.late_columns
    if (
        not (may_clash and schema.has_keys and schema.key_name == KEY_NAME)
        or moved in schema.columns
    ):
        return reading

    def renamed(items: Mapping[str, Any]) -> dict[str, Any]:
        if KEY_NAME in items:
            notes.remark(
                f"the column '{KEY_NAME}' is written as '{moved}', as the keys have its name"
            )
        return {moved if name == KEY_NAME else name: item for name, item in items.items()}

    return reading.with_batches(
        (replace(batch, columns=renamed(batch.columns)) for batch in reading.batches),
        columns=tuple(renamed(dict.fromkeys(schema.columns))),
        column_types=renamed(schema.column_types),
    )


def _described(reading: Reading, target: Target, context: Context) -> Reading:
    """With what the options state, and with marks where the metadata is the place for them."""
    options, schema = target.options, reading.schema
    schema = replace(schema, metadata={**schema.metadata, **options.metadata})
    if not target.store:
        schema = replace(schema, metric=options.metric or schema.metric)
    if not target.format.holds_metadata:
        return replace(reading, schema=replace(schema, scale=context.scale))
    marks = Description(bits=schema.bits if schema.is_bits else None, scale=context.scale).marks
    if not target.store:
        name = options.vector_name or target.kept_names.get("vector_name", VECTOR_NAME)
        marks |= replace(schema.description, vector_name=name).meaning_mark
        marks |= Description(framework=schema.framework).marks
    return replace(reading, schema=replace(schema, metadata={**schema.metadata, **marks}))


def _needs(reading: Reading, target: Target) -> TypeRequirements:
    format = target.format
    counts_first = not target.store and target.file_format.needs_row_count(target.options)
    return TypeRequirements(
        holder=format.name.capitalize(),
        types=format.needs_column_types,
        # Where the keys are a column with a name, they have a type like any other.
        key_type=format.needs_column_types and ("key_name" in format.options or bool(target.store)),
        keeps_json=bool(target.store and target.store.holds_json),
        keeps_mixed=bool(target.store and target.store.restores_mixed),
        whole_table=counts_first and reading.schema.rows is None,
    )


def _conform_values(reading: Reading, format: Container, notes: Notes) -> Reading:
    schema, batches = reading.schema, reading.batches
    if schema.is_bits and format.holds_bits:
        return reading
    if schema.dim > format.max_dim:
        limit = f"at most {format.max_dim:,} values a row, not {schema.dim:,}"
        raise notes.error(f"{format.name} holds {limit}")
    if not format.holds_nonfinite:
        batches = _refuse_nonfinite(batches, format, notes)
    if (dtype := best_of(format.dtypes, schema.dtype)) != schema.dtype:
        batches = _cast(batches, schema.dtype, dtype, format, notes)
    is_widened = dtype != schema.dtype and holds_exactly(dtype, schema.dtype)
    return reading.with_batches(
        batches, dtype=dtype, widened_from=schema.dtype if is_widened else None
    )


def _refuse_nonfinite(batches: Iterable[Batch], format: Container, notes: Notes) -> Iterator[Batch]:
    for batch in batches:
        if len(odd := nonfinite_rows(batch)):
            problem = (
                f"{format.name} cannot hold NaN or infinity; --on-bad-row skip leaves such rows out"
            )
            raise notes.error(problem, batch.place(odd[0]))
        yield batch


def _cast(
    batches: Iterable[Batch], source: DType, target: DType, format: Container, notes: Notes
) -> Iterator[Batch]:
    caster = Caster(target, notes)
    yield from caster.over(batches)
    if not holds_exactly(target, source):
        error = caster.largest_error
        effect = f"largest error {error:.3g}" if error else "no value changed"
        notes.warn(
            f"{format.name} cannot hold {source}, so values were narrowed to {target} ({effect})"
        )


def _numbered(batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        yield replace(batch, keys=list(map(str, range(rows, rows + len(batch)))))
        rows += len(batch)
