"""`--on-bad-row skip` is suggested only where it helps, and may not leave a table empty."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import BadRowError, VecconvError, counted
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.reading.inputs import Inputs
from vecconv.streams.storage import is_stream

Opener = Callable[[Inputs, Context], Reading]

_ENOUGH_GOOD_ROWS = 1000
_TOO_MANY_BAD_ROWS = 20_000


@contextmanager
def advising(inputs: Inputs, opener: Opener) -> Iterator[None]:
    """Adds the advice to the error of a bad row, if following it gives a table."""
    try:
        yield
    except BadRowError as error:
        if error.good_rows >= _ENOUGH_GOOD_ROWS or _gives_rows(inputs, opener, error.good_rows):
            raise VecconvError(f"{error} (--on-bad-row skip leaves such rows out)") from None
        raise VecconvError(str(error)) from None


def watching_bad_rows(reading: Reading, inputs: Inputs, opener: Opener) -> Reading:
    def batches() -> Iterator[Batch]:
        is_empty = True
        with advising(inputs, opener):
            for batch in reading.batches:
                is_empty = False
                yield batch
        if is_empty and (skipped := reading.origin.skipped_rows):
            first = reading.notes.first_tallied()
            raise reading.notes.error(
                f"skipping {counted(skipped, 'bad row')} leaves none"
                + (f" (first at {first})" if first else "")
                + "; if it is in another format, name that with --from"
            )

    return reading.with_batches(batches())


def _gives_rows(inputs: Inputs, opener: Opener, good_rows: int) -> bool:
    if any(map(is_stream, filter(None, (*inputs.locations, inputs.keys_file)))):
        return good_rows > 0
    limit = min(inputs.options.limit or _ENOUGH_GOOD_ROWS, _ENOUGH_GOOD_ROWS)
    skipping = replace(inputs, options=replace(inputs.options, on_bad_row="skip", limit=limit))
    try:
        with Context(_Impatient("", quiet=True), wants_columns=False) as context:
            return sum(map(len, opener(skipping, context).batches)) > 0
    except VecconvError:
        return False


class _Impatient(Notes):
    """Gives up, so that a large file of nothing but bad rows is still refused quickly."""

    _tallied = 0

    def tally(self, what: str, example: str, count: int = 1) -> None:
        self._tallied += count
        if self._tallied > _TOO_MANY_BAD_ROWS:
            raise self.error(what)
