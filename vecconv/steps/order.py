"""The steps that the options ask for, in the order in which they apply."""

from vecconv.core.location import optional_input
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.step import Step
from vecconv.core.step_options import StepOptions
from vecconv.steps.cast import Cast, Unscale
from vecconv.steps.duplicates import Duplicates
from vecconv.steps.map import Map
from vecconv.steps.normalize import Normalize
from vecconv.steps.select import Select
from vecconv.steps.truncate import Truncate
from vecconv.steps.watch import Watch


def plan_steps(
    options: StepOptions, read: ReadOptions, write: WriteOptions, holds_scales: bool
) -> tuple[Step, ...]:
    """`holds_scales`: int8 rows may stay as they are, unless a step needs their values."""
    keeps_scales = (
        holds_scales and not options.computes_values and str(read.dtype) in ("None", "int8")
    )
    selects, space_map = options.select is not None, optional_input(options.map)
    # An append sees old and new rows together, so duplicates are left to it.
    drops_duplicates = options.duplicates != "keep" and not (selects or write.append)
    steps = (
        not keeps_scales and Unscale(),
        selects and Select(options, read, write.overwrite),
        drops_duplicates and Duplicates(options.duplicates),
        Watch(duplicates=not write.append),
        space_map and Map(space_map),
        options.dim is not None and Truncate(options.dim, space_map.name if space_map else None),
        options.normalize and Normalize(),
        Cast(read.dtype, options.decimals, options.computes_values),
    )
    return tuple(step for step in steps if isinstance(step, Step))
