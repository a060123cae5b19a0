"""PostgreSQL's `bit`, which prints as one run of zeros and ones, and so looks like a number."""

from collections.abc import Sequence

BIT_STRINGS = (
    "the vectors are strings of zeros and ones (PostgreSQL's bit), which are read only from "
    "COPY's text or binary format, with --from pgvector or pgvector-bin"
)


def are_bit_strings(cells: Sequence[bytes]) -> bool:
    """All are of one length. A few digits are a number, unless a zero comes first."""
    if len(set(map(len, cells))) != 1 or b"".join(cells).strip(b"01"):
        return False
    return len(cells[0]) >= 8 or (len(cells[0]) > 1 and any(c.startswith(b"0") for c in cells))
