"""Whether shards can be one table, and the one schema that holds them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from vecconv.core.arrow_values import leaf_types, pyarrow
from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.column import ArrowColumn, to_arrow
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.numeric.dtypes import cast, holds_exactly
from vecconv.reading.inputs import InputHeader
from vecconv.reading.scales import unscaled

BOTH_METRICS = " and "
"""It joins the metrics of shards that differ. An output then asks for --metric."""
_ALIKE = "shards must be alike"
_RENAME = "if these are the same thing, first convert each to Parquet with --no-keep-names"
_TYPES_OF_JSON = ("null", "bool", "int64", "double", "string", "large_string")


def mismatch(header: InputHeader, first: InputHeader) -> str | None:
    """Why a shard cannot be in one table with the first."""
    own, other = header.schema, first.schema
    if own.dim != other.dim:
        return f"rows of {own.dim} values, but {first.name} has {other.dim}; {_ALIKE}"
    if own.has_keys != other.has_keys:
        has, lacks = ("keys", "none") if own.has_keys else ("no keys", "them")
        return f"{has}, but {first.name} has {lacks}; {_ALIKE}"
    if own.is_bits and other.is_bits and own.bits != other.bits:
        return f"rows of {own.bits} bits, but {first.name} has {other.bits}; {_ALIKE}"
    # An array's name is a label, but a field's name says what is in it.
    if not all(f and f.holds_columns and not f.has_arrays for f in (header.format, first.format)):
        return None
    both = own.vector_columns, other.vector_columns
    if all(both) and both[0] != both[1]:
        found = f"its values in {listed(both[0], 4)}, but {first.name} in {listed(both[1], 4)}"
        if set(both[0]) == set(both[1]):
            return f"{found}; name the columns in the right order with --vector A,B,C"
        if not all(name[-1:].isdigit() for names in both for name in names):
            return f"{found}; {_RENAME}"
    if (
        own.vector_name
        and other.vector_name
        and own.vector_name.lower() != other.vector_name.lower()
    ):
        shared = other.vector_name in own.columns or own.vector_name in other.columns
        found = (
            f"its vectors in {show(own.vector_name)}, but {first.name} in {show(other.vector_name)}"
        )
        return f"{found}; {'choose one with --vector NAME' if shared else _RENAME}"
    if own.key_name != other.key_name and (
        own.key_name in other.columns or other.key_name in own.columns
    ):
        found = f"its keys in {own.key_name!r}, but {first.name} in {other.key_name!r}"
        return f"{found}; choose one with --key NAME"
    return None


def refuse_mismatch(header: InputHeader, first: InputHeader) -> None:
    if problem := mismatch(header, first):
        raise VecconvError(f"{header.name}: this shard has {problem}")


def refuse_other_model(name: str, model: str | None, other_name: str, other: str | None) -> None:
    if model and other and model != other:
        raise VecconvError(
            f"{name}: its model is {show(model, 200)}, but that of {other_name} is "
            f"{show(other, 200)}; if they belong together, first convert one with --meta model=NAME"
        )


def joint_schema(headers: Sequence[InputHeader], kept: list[str] | None, notes: Notes) -> Schema:
    """The schema of them all, but for metadata. `kept` are the only columns that matter, if any."""
    first, schemas = headers[0], [header.schema for header in headers]
    for header in headers:
        refuse_mismatch(header, first)
    stating = [header for header in headers if header.schema.model]
    for header in stating:
        refuse_other_model(
            header.name, header.schema.model, stating[0].name, stating[0].schema.model
        )
    scaled = all(schema.scaled for schema in schemas)
    dtypes = [np.dtype(np.float32) if s.scaled and not scaled else s.dtype for s in schemas]
    dtype = reduce(_wider, dtypes)
    for header, own in zip(headers, dtypes, strict=True):
        if not holds_exactly(dtype, own):
            raise VecconvError(f"{header.name}: no type holds its {own} and the other shards' too")
        if own != dtypes[0]:
            notes.tally(
                f"shards of another type than {dtypes[0]}, so all are {dtype}",
                header.name,
                remark=True,
            )
    if len(marks := {schema.bits if schema.is_bits else None for schema in schemas}) > 1:
        notes.warn("only some of the shards say that they hold packed bits, so all are numbers")
    return replace(
        with_joint_columns(first.schema, headers, kept, notes, are_shards=True),
        dtype=dtype,
        scaled=scaled,
        metric=BOTH_METRICS.join(sorted({s.metric for s in schemas if s.metric})) or None,
        bits=marks.pop() if len(marks) == 1 else None,
        rows=total([schema.rows for schema in schemas]),
        rows_certain=all(schema.rows_certain for schema in schemas),
    )


def with_joint_columns(
    schema: Schema,
    headers: Sequence[InputHeader],
    kept: list[str] | None,
    notes: Notes,
    are_shards: bool = False,
) -> Schema:
    """The schema with the columns of all these tables, and a type for keys that suits them all."""
    schemas, types = [header.schema for header in headers], {}
    columns = tuple(dict.fromkeys(name for one in schemas for name in one.columns))
    for name in (name for name in columns if kept is None or name in kept):
        _warn_if_lacking(name, headers, notes)
        # Where columns turn up late, this one may too, and then has no type.
        own = [s.column_types.get(name) for s in schemas if name in s.columns or s.late_columns]
        kinds = list(dict.fromkeys(map(_with_room, own) if are_shards and len(own) > 1 else own))
        if (kind := _common_type(name, kinds, notes, are_shards)) is not None:
            types[name] = kind
    key_types = [one.key_type for one in schemas if one.key_type is not None]
    key_type = np.result_type(*key_types) if len(key_types) == len(schemas) else None
    return replace(
        schema,
        columns=columns,
        column_types=types,
        late_columns=any(one.late_columns for one in schemas),
        integer_keys=all(one.integer_keys for one in schemas),
        key_type=key_type if key_type is not None and key_type.kind in "iu" else None,
        fixed_size=all(one.fixed_size for one in schemas),
    )


def _warn_if_lacking(name: str, headers: Sequence[InputHeader], notes: Notes) -> None:
    lacking = [h for h in headers if name not in (*h.schema.columns, h.schema.row_number_column)]
    if lacking:
        where = lacking[0].name + f" and {len(lacking) - 1:,} more" * (len(lacking) > 1)
        unless = " unless it turns up late" * any(one.schema.late_columns for one in lacking)
        notes.warn(f"the column {show(name)} is not in {where}, and is null there{unless}")


def _with_room(kind: Any) -> Any:
    """Each shard has categories of its own, and together they may be too many for a small index."""
    if hasattr(kind, "index_type") and kind.index_type.bit_width < 32:
        return pyarrow().dictionary(pyarrow().int32(), kind.value_type, kind.ordered)
    return kind


def _common_type(name: str, kinds: list[Any], notes: Notes, must_hold_all: bool) -> Any:
    """The Arrow type that holds them all. None stands for a column without one."""
    if len(kinds) == 1:
        return kinds[0]
    pa, typed, common = pyarrow(), [kind for kind in kinds if kind is not None], None
    leaves = [leaf for kind in typed for leaf in leaf_types(kind)]
    # Arrow would make doubles of decimals, and round them in silence.
    rounds = any(map(pa.types.is_decimal, leaves)) and any(map(pa.types.is_floating, leaves))
    # Nor does any type hold every 64-bit integer along with other numbers.
    by_side = [set(map(str, leaf_types(kind))) for kind in typed]
    differing = set.union(set(), *by_side) - set.intersection(*by_side or [set()])
    is_wide = {"int64", "double"} <= differing or {"int64", "float"} <= differing
    overflows = must_hold_all and (
        is_wide or ("uint64" in differing and differing - {"uint64", "null"})
    )
    if len(typed) == len(kinds) and not (rounds or overflows):
        try:
            fields = [pa.schema({name: kind}) for kind in typed]
            common = pa.unify_schemas(fields, promote_options="permissive").field(0).type
        except pa.ArrowException:
            pass
    same = ("null", str(common).replace("large_", ""))
    changed = [kind for kind in typed if str(kind).replace("large_", "") not in same]
    is_json = len(typed) < len(kinds) and all(str(leaf) in _TYPES_OF_JSON for leaf in leaves)
    if changed and not is_json:
        outcome = "only its values are kept" if common is None else f"all of it is {common}"
        notes.warn(f"the column {show(name)} is {changed[0]} only in part, so {outcome}")
    return common


def as_joint(reading: Reading, joint: Schema, context: Context) -> Reading:
    """One table's rows, with the types and the columns of the whole that it is part of."""
    own = reading.schema
    rows = reading if joint.scaled else unscaled(reading)

    def batches() -> Iterator[Batch]:
        for batch in rows.batches:
            if batch.vectors.dtype != joint.dtype:
                batch = replace(batch, vectors=cast(batch.vectors, joint.dtype))
            if context.wants_columns:
                name = own.row_number_column
                if name and name in joint.columns and name not in own.columns:
                    numbers = list(map(batch.source_row, range(len(batch))))
                    batch = replace(batch, columns={**batch.columns, name: numbers})
                batch = _retyped(batch.with_columns_of(joint), joint, reading.notes)
            yield batch

    schema = replace(joint, rows=own.rows, rows_certain=own.rows_certain)
    facts = ("columns", "column_types", "has_keys", "integer_keys")
    is_same = all(getattr(own, name) == getattr(joint, name) for name in facts)
    return replace(
        (rows.passed_through if is_same else rows.with_batches)(batches()), schema=schema
    )


def _retyped(batch: Batch, joint: Schema, notes: Notes) -> Batch:
    columns = dict(batch.columns)
    for name, kind in joint.column_types.items():
        try:
            columns[name] = ArrowColumn(to_arrow(columns[name], kind))
        except pyarrow().ArrowException as error:
            raise notes.error(
                f"{kind} cannot hold all of the column {show(name)} ({show(str(error), 200)}); "
                "leave it out with --keep"
            ) from None
    return replace(batch, columns=columns)


def total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _wider(one: DType, other: DType) -> DType:
    choices = one, other, np.dtype(np.float32), np.dtype(np.float64)
    return next((c for c in choices if holds_exactly(c, one) and holds_exactly(c, other)), one)
