"""`--on-bad-row skip` is suggested only where it helps, and may not leave a table empty."""

from collections.abc import Iterator
from contextlib import contextmanager

from vecconv.core.batch import Batch
from vecconv.core.errors import BadRowError, VecconvError, counted
from vecconv.core.reading import Reading


@contextmanager
def advising() -> Iterator[None]:
    """Adds the advice to the error of a bad row, unless no row before it was good."""
    try:
        yield
    except BadRowError as error:
        if error.good_rows:
            raise VecconvError(f"{error} (--on-bad-row skip leaves such rows out)") from None
        raise VecconvError(str(error)) from None


def watching_bad_rows(reading: Reading) -> Reading:
    def batches() -> Iterator[Batch]:
        is_empty = True
        with advising():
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
