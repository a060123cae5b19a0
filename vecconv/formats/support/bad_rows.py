"""What a damaged row leads to, in every format: an error, or being skipped and counted."""

from collections.abc import Sequence

from vecconv.core.errors import BadRowError
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source


def skip_or_refuse(
    source: Source, options: ReadOptions, problem: str, place: str, rows_before: Sequence[int]
) -> None:
    """`rows_before` counts the good rows before each bad one; the first is the one described."""
    if options.on_bad_row != "skip":
        error = BadRowError(*source.error(problem, place).args)
        error.good_rows = rows_before[0]
        raise error from None
    source.notes.tally("bad rows skipped", f"{place}: {problem}", len(rows_before))
    source.skipped += rows_before
