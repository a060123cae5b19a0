"""Reshaping a table on its way. Each step takes a schema and batches, and gives new ones."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.errors import UsageError
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.step_options import StepOptions
from vecconv.numeric.dtypes import is_float
from vecconv.reading.health import checked
from vecconv.steps.cast import Caster, unscaled
from vecconv.steps.duplicates import without_duplicates
from vecconv.steps.map import load_map, mapped, refuse_other_width
from vecconv.steps.select import Coverage, read_selection, select
from vecconv.steps.values import leading_values, normalized


@dataclass
class Steps:
    """One table's steps: set up before it is opened, and asked afterwards what they did."""

    options: StepOptions
    read: ReadOptions
    notes: Notes
    overwrite: bool = False
    scratch: Path | None = None
    keeps_scales: bool = False
    """Whether int8 rows may stay as they are, rather than have their scales applied."""
    sees_whole_table: bool = True
    """If not, duplicates are left to the caller, which has the other rows."""
    coverage: Coverage | None = None
    _caster: Caster | None = None

    def __post_init__(self) -> None:
        self._wanted = read_selection(self.options, self.read, self.notes, self.overwrite)
        self._map = load_map(self.options, self.notes)

    @property
    def largest_error(self) -> float | None:
        return self._caster.largest_error if self._caster else None

    def apply(
        self, schema: Schema, batches: Iterable[Batch], notes: Notes, stack: ExitStack
    ) -> tuple[Schema, Iterator[Batch]]:
        """Steps that need every key read the whole input now; the rest wait to be iterated."""
        options = self.options
        self._refuse_misfit(schema, notes)
        if schema.scaled and not self._passes_scales():
            schema, batches = unscaled(schema, batches)
        dtype = self._result_dtype(schema.dtype)
        if self._wanted is not None:
            schema, batches, self.coverage = select(
                schema, batches, self._wanted, options, notes, self.overwrite
            )
        elif options.duplicates != "keep" and self.sees_whole_table:
            parked = without_duplicates(schema, batches, options.duplicates, notes, self.scratch)
            schema, batches = stack.enter_context(parked)
        batches = checked(batches, notes, keys=self.sees_whole_table)
        if self._map is not None:
            schema, batches = mapped(schema, batches, self._map)
        if options.dim is not None:
            schema, batches = leading_values(schema, batches, options.dim)
        if options.normalize:
            schema, batches = normalized(schema, batches)
        if dtype != schema.dtype or options.decimals is not None:
            scaled = dtype == np.int8
            caster = Caster(dtype, notes, decimals=options.decimals, scaled=scaled)
            schema, batches = replace(schema, dtype=dtype, scaled=scaled), caster.over(batches)
            self._caster = caster
        return schema, iter(batches)

    def _passes_scales(self) -> bool:
        untouched = self.options == StepOptions(duplicates=self.options.duplicates)
        return self.keeps_scales and untouched and str(self.read.dtype) in ("None", "int8")

    def _result_dtype(self, own: DType) -> DType:
        if self.read.dtype is not None:
            return cast(DType, self.read.dtype)
        return np.dtype(np.float32) if self.options.computes_values and not is_float(own) else own

    def _refuse_misfit(self, schema: Schema, notes: Notes) -> None:
        options = self.options
        if not schema.has_keys and (options.select is not None or options.duplicates != "keep"):
            flag = "--duplicates" if options.select is None else "--select"
            raise UsageError(f"{notes.name} has no keys, which {flag} needs; see --keys-file")
        if self._map is not None:
            refuse_other_width(schema, self._map, options, notes)
        elif options.dim is not None and options.dim > schema.dim:
            raise UsageError(f"--dim {options.dim} is more than the {schema.dim} of {notes.name}")
