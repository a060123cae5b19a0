"""The steps that the options ask for, in the order in which they apply."""

from dataclasses import replace
from importlib import import_module
from os import fspath
from typing import Any

from vecconv.core.errors import UsageError
from vecconv.core.location import optional_input, optional_output
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.step import Step
from vecconv.core.step_options import StepOptions
from vecconv.steps.cast import Cast, Unscale
from vecconv.steps.watch import Watch


def plan_steps(
    options: StepOptions, read: ReadOptions, write: WriteOptions, holds_scales: bool
) -> tuple[Step, ...]:
    """`holds_scales`: int8 rows may stay as they are, unless a step needs their values."""
    if options.binarize and read.dtype is not None:
        raise UsageError("--binarize gives uint8, so it excludes --dtype")
    is_int8 = str(read.dtype) == "int8"
    needs_values = options.computes_values or options.binarize or options.near_duplicates
    keeps_scales = holds_scales and not needs_values and (read.dtype is None or is_int8)
    selects, space_map = options.select is not None, optional_input(options.map)
    map_out = optional_output(options.map_out)
    # An append sees old and new rows together, so duplicates are left to it.
    drops_duplicates = options.duplicates not in (None, "keep") and not (selects or write.append)
    narrowed_by = "--pca" if options.pca else space_map and space_map.name
    embed = options.embed is not None and _step("embed")(
        fspath(options.embed), options.prompt, read.on_bad_row == "skip"
    )
    naming = (
        options.uses_columns and read.keep is not None and _step("keep")(read),
        options.rename and _step("rename")(options.rename, bool(write.framework)),
    )
    # Rows are chosen before they are embedded, as far as that needs no vectors.
    has_one_scale = is_int8 and not holds_scales
    cast_normalizes = options.normalize and not (has_one_scale or embed)
    steps = (
        not embed and (asked := _arithmetic(options, is_int8)) and _step("not_bits")(asked),
        not keeps_scales and Unscale(),
        options.join is not None
        and _step("join").of(options.join, options.join_on, read, options.duplicates),
        options.where is not None and _step("where")(options.where),
        *(() if embed else naming),
        selects and _step("select")(options, read, write.overwrite),
        drops_duplicates and _step("duplicates")(options.duplicates),
        options.near_duplicates and embed,
        options.near_duplicates
        and _step("near_duplicates")(
            options.near_duplicates, optional_output(options.duplicates_out), write.overwrite
        ),
        options.sample and _step("sample")(options.sample, options.seed),
        not options.near_duplicates and embed,
        Watch(duplicates=not write.append),
        space_map and _step("map")(space_map),
        options.pca and _step("pca")(options.pca, map_out, write.overwrite),
        options.pad is not None and _step("pad")(options.pad),
        options.dim is not None and _step("truncate")(options.dim, narrowed_by),
        options.normalize and not cast_normalizes and _step("normalize")(),
        embed and import_module("vecconv.steps.embed").KeepStored(),
        *(naming if embed else ()),
        _step("table_scale")(options.decimals)
        if has_one_scale
        else Cast(read.dtype, options.decimals, options.computes_values, cast_normalizes),
        options.binarize and _step("binarize")(),
    )
    return tuple(step for step in steps if isinstance(step, Step))


def _arithmetic(options: StepOptions, is_int8: bool) -> str | None:
    """The first flag that takes the values for quantities."""
    flags = {
        f"--missing {options.missing}": options.missing in ("mean", "random"),
        "--near-duplicates": options.near_duplicates,
        "--map": options.map is not None,
        "--pca": options.pca,
        "--normalize": options.normalize,
        "--dtype int8": is_int8,
    }
    return next((flag for flag, is_given in flags.items() if is_given), None)


def for_reading(read: ReadOptions, options: StepOptions) -> ReadOptions:
    """Where `--keep` comes after a step, the reader only brings out the nested fields it names."""
    if read.keep is None or not options.uses_columns:
        return read
    return replace(read, keep=["*", *(name for name in read.named_columns if "." in name)])


def _step(module: str) -> Any:
    """Its class, imported on use, so that `inspect` starts without it."""
    return getattr(import_module(f"vecconv.steps.{module}"), module.title().replace("_", ""))
