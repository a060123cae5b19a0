"""The steps that the options ask for, in the order in which they apply."""

from collections.abc import Callable
from importlib import import_module

from vecconv.core.location import optional_input
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.step import Step
from vecconv.core.step_options import StepOptions
from vecconv.steps.cast import Cast, Unscale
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
        selects and _step("Select")(options, read, write.overwrite),
        drops_duplicates and _step("Duplicates")(options.duplicates),
        Watch(duplicates=not write.append),
        space_map and _step("Map")(space_map),
        options.pad is not None and _step("Pad")(options.pad),
        options.dim is not None
        and _step("Truncate")(options.dim, space_map.name if space_map else None),
        options.normalize and _step("Normalize")(),
        Cast(read.dtype, options.decimals, options.computes_values),
    )
    return tuple(step for step in steps if isinstance(step, Step))


def _step(name: str) -> Callable[..., Step]:
    """Its class, imported on use, so that `inspect` starts without it."""
    step: Callable[..., Step] = getattr(import_module(f"vecconv.steps.{name.lower()}"), name)
    return step
