"""Conform, stage, verify, commit."""

from dataclasses import replace

from vecconv.core.context import Context
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.writing.conform import conform
from vecconv.writing.split import write_parts
from vecconv.writing.stage import stage
from vecconv.writing.target import Target
from vecconv.writing.verify import not_covered


def write(reading: Reading, target: Target, context: Context) -> Report:
    given = reading.schema
    bits = given.bits if given.is_bits else None
    if target.store:
        from vecconv.writing.database.write import write_collection

        report = write_collection(reading, target.store, target, context)
    elif target.options.shard_rows:
        report = write_parts(reading := conform(reading, target, context), target, context)
    else:
        reading = conform(reading, target, context)
        staged, report = stage(reading, target, context, context.notes)
        staged.commit()
    before, format = context.rows_before_append, reading.origin.format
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
        renamed={} if target.store and before is not None else target.renamed(reading.schema),
    )
