"""Saying so when much text goes through the portable kernel, which is many times slower."""

import os
from collections.abc import Iterator

from vecconv.core.batch import Batch
from vecconv.core.format import Container
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.kernels import active

NOTICE_BYTES = 20_000_000
_PRINTED_VALUE_BYTES = 10

_NOTICE = (
    "vecconv was installed without its C++ kernel, so text is many times slower than it could be; "
    "install a C++ compiler (on a Mac: xcode-select --install), then reinstall vecconv with "
    "'pip install -v --force-reinstall', which shows why a build fails"
)
_FORCED = "text is many times slower under VECCONV_KERNEL=portable; unset it for the C++ kernel"


def note_slow_kernel(
    source: Container | None, size: int, target: Container, values: int, notes: Notes
) -> None:
    """`size` bytes are read, and `values` numbers written."""
    read = size if source and source.is_text else 0
    written = values * _PRINTED_VALUE_BYTES if target.is_text else 0
    if active.name == "portable" and max(read, written) >= NOTICE_BYTES:
        notes.repeat(_FORCED if os.environ.get("VECCONV_KERNEL") == "portable" else _NOTICE)


def noting_slow_kernel(reading: Reading, target: Container, notes: Notes) -> Reading:
    """Where no size is known beforehand, as from a pipe, the notice comes when it is reached."""
    origin, schema = reading.origin, reading.schema

    def batches() -> Iterator[Batch]:
        rows = 0
        for batch in reading.batches:
            rows += len(batch)
            size = max(origin.size or 0, origin.unpacked_bytes_done)
            values = max(rows, schema.rows or 0) * schema.dim
            note_slow_kernel(origin.format, size, target, values, notes)
            yield batch

    return reading.with_batches(batches()) if active.name == "portable" else reading
