"""From the text or bytes of each row's values to one block of numbers."""

from itertools import groupby

import numpy as np

from vecconv.cells.numbers import values_problem
from vecconv.core.batch import Array, Schema
from vecconv.formats.records.packed import Storage
from vecconv.formats.records.rows import Row
from vecconv.kernels import active

_BEFORE, _AFTER = b',"":[', b"]"  # make a list a member of an object, which the kernel can walk


def converted(rows: list[Row], schema: Schema, storage: Storage | None) -> tuple[Array, bool]:
    """The good rows' values, and whether they are known to be finite. Others get a `problem`."""
    dim, dtype = schema.dim, schema.dtype
    takes_text = dtype in (np.float32, np.float64)
    for row in rows:
        # Before the block is set aside: a flood of short lists must not reserve a row each.
        is_short = len(row.values) < 2 * dim - 1
        if (is_short or not takes_text) and type(row.values) is memoryview and not row.problem:
            if takes_text:
                _blame(row, schema)
            else:
                row.problem = f"expected bytes of {dtype}, found a list of numbers"
    rows = [row for row in rows if not row.problem]
    block = np.empty((len(rows), dim), dtype)
    filled, finite = 0, True
    for kind, group in groupby(rows, lambda row: type(row.values)):
        run = list(group)
        if kind is bytes:
            assert storage is not None
            values = storage.packing.matrix(b"".join([row.values for row in run]))
            with np.errstate(invalid="ignore"):
                block[filled : filled + len(run)] = values
            count, run_finite = len(run), False
        else:
            count, run_finite = _convert_text(run, block[filled:], schema)
        filled, finite = filled + count, finite and run_finite
    return block[:filled], finite


def _convert_text(rows: list[Row], out: Array, schema: Schema) -> tuple[int, bool]:
    parts: list[bytes | memoryview] = [_AFTER + _BEFORE] * (2 * len(rows) + 1)
    parts[0], parts[1::2], parts[-1] = _BEFORE, [row.values for row in rows], _AFTER
    text = memoryview(b"".join(parts))
    done, filled, finite = 0, 0, True
    while done < len(rows):
        count, used, _, run_finite = active.kernel.read_json_members(text, out[filled:], 2)
        done, filled, finite = done + count, filled + count, finite and run_finite
        if done < len(rows):
            _blame(rows[done], schema)
            text = text[used + len(_BEFORE) + len(rows[done].values) + len(_AFTER) :]
            done += 1
    return filled, finite


def _blame(row: Row, schema: Schema) -> None:
    fields = [field.strip() for field in bytes(row.values).split(b",")]
    row.problem = values_problem(fields, schema.dim, schema.dtype)
