"""Conform, stage, verify, commit."""

from dataclasses import replace

import numpy as np

from vecconv.core.batch import Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.frameworks.registry import layouts_in, marked
from vecconv.reading.joint_schema import BOTH_METRICS
from vecconv.writing.application_folder import application_in_folder, write_folder
from vecconv.writing.conform import conform
from vecconv.writing.framework import as_plain_columns, with_text
from vecconv.writing.split import write_parts
from vecconv.writing.stage import stage
from vecconv.writing.target import Target
from vecconv.writing.verify import not_covered


def write(reading: Reading, target: Target, context: Context) -> Report:
    given = reading.schema
    bits = given.bits if given.is_bits else None
    if target.has_layouts:
        reading = with_text(marked(reading))
    elif target.options.framework == "none":
        reading = marked(reading)
    metric = target.options.metric or reading.schema.metric
    if metric and BOTH_METRICS in metric:
        raise UsageError(f"{reading.name}: its parts are searched by {metric}; pass --metric")
    if not metric and reading.schema.dtype != np.uint8:  # bytes may be for a binary index
        metric = target.format.metric_for_unit_rows
    if target.store:
        from vecconv.writing.database.write import write_collection

        report = write_collection(reading, target.store, target, context)
    elif context.is_up_to_date:
        report = _unchanged(given, target, context)
    elif application := application_in_folder(reading, target):
        report = write_folder(reading, application, target, context)
    elif target.options.shard_rows:
        reading = as_plain_columns(reading, target, context.notes)
        report = write_parts(reading := conform(reading, target, context), target, context)
    else:
        reading = conform(as_plain_columns(reading, target, context.notes), target, context)
        staged, report = stage(reading, target, context, context.notes)
        staged.commit()
    before, format = context.rows_before_append, reading.origin.format
    if report.framework or given.framework:  # whose columns may have gone into others
        given = replace(given, columns=given.columns * (not report.columns))
    elif format and given.text_name and not target.options.framework:
        for framework, layout in layouts_in(format.name):
            # A file keeps all that --framework will need, and a copy in kind works as it is.
            if layout.is_flat and target.has_layouts and target.format.name != format.name:
                context.notes.remark(
                    f"written as plain columns; for a {framework.title} application, pass "
                    f"--framework {framework.name}"
                )
    is_by_key = target.options.append and target.duplicates in ("first", "update")
    if target.options.sync or context.changes or is_by_key:
        added, changed, deleted = context.changes or (report.rows - (before or 0), 0, 0)
        report = replace(report, added=added, changed=changed, deleted=deleted)
    return replace(
        report,
        source_format=format.name if format else None,
        warnings=tuple(context.notes.said),
        remarks=tuple(context.notes.remarks),
        not_verified=not_covered(given, report, target, context) if report.verified else (),
        appended=None if before is None else report.rows - before,
        largest_error=context.largest_error,
        coverage=context.coverage,
        scale=context.scale,
        kept_variance=context.kept_variance,
        bits=bits,
        renamed={}
        if report.framework or (target.store and before is not None)
        else target.renamed(reading.schema),
        metric=report.metric if target.store else metric,
    )


def _unchanged(schema: Schema, target: Target, context: Context) -> Report:
    """Every row was compared, which is all that --verify would do."""
    shape = context.rows_before_append or 0, schema.dim, schema.dtype.name
    report = Report(target.name, target.format.name, *shape, None, None, ())
    return replace(report, verified=target.options.verify, columns=schema.columns)
