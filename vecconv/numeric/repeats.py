"""Finding which rows repeat an earlier one, in 16 bytes a row."""

from collections.abc import Iterable, Iterator

import numpy as np
from xxhash import xxh3_128_digest

from vecconv.core.batch import Array

# 88 bits of hash: among a billion rows, two that differ share one once in 600 million tables.
_HASH_BYTES = 11
_ROW_MASK = (1 << 8 * (16 - _HASH_BYTES)) - 1
_WINDOW = 1 << 18


def first_equal(rows: Iterable[Array]) -> Array:
    """For each row, the place of the first with the same bits."""
    first: dict[bytes, int] = {}
    digests = (xxh3_128_digest(row.tobytes()) for row in rows)
    return np.array([first.setdefault(digest, n) for n, digest in enumerate(digests)], np.intp)


class Repeats:
    def __init__(self) -> None:
        self._records = bytearray()  # a hash, then the row's number, big-endian: they sort as bytes

    def add_keys(self, keys: list[str]) -> None:
        self._add(key.encode(errors="surrogatepass") for key in keys)

    def add_rows(self, block: Array) -> None:
        self._add(block.view(np.uint8))

    def _add(self, items: Iterable[bytes]) -> None:
        digests = b"".join(map(xxh3_128_digest, items))
        records = np.frombuffer(digests, ">u8").reshape(-1, 2).copy()
        rows = len(self._records) // 16 + np.arange(len(records), dtype=np.uint64)
        records[:, 1] = records[:, 1] & ~np.uint64(_ROW_MASK) | rows
        self._records += records.tobytes()

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        """Rows, each beside the next row that equals it. Call it once, after the last `add`."""
        records, self._records = self._records, bytearray()
        np.frombuffer(records, "S16").sort()
        words = np.frombuffer(records, ">u8").reshape(-1, 2)
        for start in range(0, len(words), _WINDOW):
            high, low = words[start : start + _WINDOW + 1].astype(np.uint64).T
            same = (high[1:] == high[:-1]) & (low[1:] ^ low[:-1] <= _ROW_MASK)
            if same.any():
                rows = (low & _ROW_MASK).astype(np.int64)
                yield rows[:-1][same], rows[1:][same]
