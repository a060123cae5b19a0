"""What a damaged row leads to, in every format: an error, or being skipped and counted."""

from collections.abc import Mapping, Sequence

from vecconv.core.errors import BadRowError, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source

TITLE_OR_ROW = "this could be a title or a damaged row; --on-bad-row skip leaves it out"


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


Faults = dict[int, str]
"""What is wrong with some rows of a page, by their places in it."""


class BadRows:
    """Counts the rows of pages that come in order, and reports their faults."""

    def __init__(self, source: Source, options: ReadOptions, first: int = 0) -> None:
        self._source, self._options = source, options
        self.rows = self.good = first

    def kept(
        self, count: int, faults: Mapping[int, str], keys: Sequence[str | None] | None = None
    ) -> list[int] | None:
        """The places of the good rows among the next `count`, or None if all are good."""
        limit = self._options.limit
        for bad, row in enumerate(sorted(faults)):
            before = self.good + row - bad
            if limit is None or before < limit:
                key = f", key {show(text)}" if keys and (text := keys[row]) else ""
                place = f"row {self.rows + row + 1}{key}"
                skip_or_refuse(self._source, self._options, faults[row], place, [before])
        self.rows, self.good = self.rows + count, self.good + count - len(faults)
        return [row for row in range(count) if row not in faults] if faults else None
