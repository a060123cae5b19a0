"""Limits far above real use, so that a damaged file is refused before it exhausts memory."""

MAX_DIM = 1 << 20
MAX_KEY_BYTES = 1 << 20
MAX_ROW_BYTES = 32 << 20
"""One line of text, one JSON entry or one binary record."""
MAX_UNSTORED_VALUES = 1 << 21
"""In one row of Arrow or Parquet, where nulls and repeats may take no bytes."""
MAX_UNSTORED_ROWS = 1 << 24

MAX_THREADS = 16
"""More workers would add buffers but no speed."""

BATCH_BYTES = 2 << 20


def is_too_long(key: str) -> bool:
    """A character takes four bytes at most, so nearly no key needs encoding to tell."""
    return len(key) > MAX_KEY_BYTES // 4 and len(key.encode(errors="replace")) > MAX_KEY_BYTES
