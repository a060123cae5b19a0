"""Whether shards can be one table, and the one schema that holds them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from vecconv.core.arrow_values import leaf_types, pyarrow
from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.column import ArrowColumn, to_arrow
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Format
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.numeric.dtypes import cast, holds_exactly
from vecconv.reading.scales import unscaled

_TYPES_OF_JSON = ("null", "bool", "int64", "double", "string", "large_string")


@dataclass(frozen=True)
class Header:
    name: str
    format: Format | None
    schema: Schema
    estimated_rows: int | None = None


def mismatch(schema: Schema, first_name: str, first: Schema) -> str | None:
    """Why a shard cannot be in one table with the first."""
    if schema.dim != first.dim:
        return f"rows of {schema.dim} values, but {first_name} has {first.dim}"
    if schema.has_keys != first.has_keys:
        own, other = ("keys", "none") if schema.has_keys else ("no keys", "them")
        return f"{own}, but {first_name} has {other}"
    return None


def refuse_mismatch(name: str, schema: Schema, first_name: str, first: Schema) -> None:
    if problem := mismatch(schema, first_name, first):
        raise VecconvError(f"{name}: this shard has {problem}; shards must be alike")


def joint_schema(headers: Sequence[Header], kept: list[str] | None, notes: Notes) -> Schema:
    """The schema of them all, but for metadata. `kept` are the only columns that matter, if any."""
    first, schemas = headers[0], [header.schema for header in headers]
    for header in headers:
        refuse_mismatch(header.name, header.schema, first.name, first.schema)
    scaled = all(schema.scaled for schema in schemas)
    dtypes = [np.dtype(np.float32) if s.scaled and not scaled else s.dtype for s in schemas]
    dtype = reduce(_wider, dtypes)
    for header, own in zip(headers, dtypes, strict=True):
        if not holds_exactly(dtype, own):
            raise VecconvError(f"{header.name}: no type holds its {own} and the other shards' too")
        if own != dtypes[0]:
            notes.tally(f"shards of another type than {dtypes[0]}, so all are {dtype}", header.name)
    return replace(
        with_joint_columns(first.schema, headers, kept, notes),
        dtype=dtype,
        scaled=scaled,
        rows=total([schema.rows for schema in schemas]),
        rows_certain=all(schema.rows_certain for schema in schemas),
    )


def with_joint_columns(
    schema: Schema, headers: Sequence[Header], kept: list[str] | None, notes: Notes
) -> Schema:
    """The schema with the columns of all these tables, and a type for keys that suits them all."""
    schemas, types = [header.schema for header in headers], {}
    columns = tuple(dict.fromkeys(name for one in schemas for name in one.columns))
    for name in (name for name in columns if kept is None or name in kept):
        if lacking := [
            header.name
            for header in headers
            if name not in (*header.schema.columns, header.schema.row_number_column)
        ]:
            more = f" and {len(lacking) - 1:,} more" * (len(lacking) > 1)
            notes.warn(f"the column {show(name)} is not in {lacking[0]}{more}, and is null there")
        own = list(dict.fromkeys(s.column_types.get(name) for s in schemas if name in s.columns))
        if (kind := _common_type(name, own, notes)) is not None:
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


def _common_type(name: str, kinds: list[Any], notes: Notes) -> Any:
    """The Arrow type that holds them all. None stands for a column without one."""
    if len(kinds) == 1:
        return kinds[0]
    pa, typed, common = pyarrow(), [kind for kind in kinds if kind is not None], None
    leaves = [leaf for kind in typed for leaf in leaf_types(kind)]
    # Arrow would make doubles of decimals, and round them in silence.
    rounds = any(map(pa.types.is_decimal, leaves)) and any(map(pa.types.is_floating, leaves))
    if len(typed) == len(kinds) and not rounds:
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
    return replace(reading, schema=schema, batches=batches())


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
