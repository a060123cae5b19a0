"""fastText's word vectors, to the bit: the mean of a word's own row and those of its n-grams.

Loops go over the places within a word, and each step handles all the words at once.
"""

import numpy as np

from vecconv.core.batch import Array

_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
_CACHED_BYTES = 256 << 10  # sums stay in the processor's cache while their rows are added


def ngram_hashes(words: list[bytes], minn: int, maxn: int) -> tuple[Array, Array]:
    """The hashes of all the words' n-grams, in fastText's order, and how many each word has."""
    text = np.frombuffer(b"<" + b"><".join(words) + b">", np.int8)
    signed = text.astype(np.uint32)  # fastText extends the sign of each byte
    starts = np.flatnonzero(text >= -64)  # of characters: any byte but 10xxxxxx
    sizes = np.diff(starts, append=len(text))
    ends = np.searchsorted(starts, np.cumsum([len(word) + 2 for word in words]))
    lengths = np.diff(ends, prepend=0)
    left = np.repeat(ends, lengths) - np.arange(len(starts))  # characters up to the word's end

    minn, maxn = max(minn, 1), min(maxn, int(lengths.max()))
    hashes = np.empty((len(starts), max(maxn - minn + 1, 0)), np.uint32)
    running = np.full(len(starts), _FNV_START)
    first_bytes, long = signed[starts], np.flatnonzero(sizes > 1)
    for extra in range(maxn):
        # The n-gram that begins at character i takes in character i + extra.
        growing = running[: len(starts) - extra]
        growing ^= first_bytes[extra:]
        growing *= _FNV_PRIME
        rest, byte = long[long >= extra], 1
        while len(rest):
            at = rest - extra
            running[at] = (running[at] ^ signed[starts[rest] + byte]) * _FNV_PRIME
            byte += 1
            rest = rest[sizes[rest] > byte]
        if extra + 1 >= minn:
            hashes[:, extra + 1 - minn] = running

    within = left[:, None] >= np.arange(minn, maxn + 1)
    if minn == 1 <= maxn:
        within[ends - lengths, 0] = within[ends - 1, 0] = False  # the lone < and >
    return hashes[within], np.add.reduceat(within.sum(axis=1), ends - lengths)


def average_in(vectors: Array, table: Array, rows: Array, counts: Array) -> None:
    """Turn each vector into the mean of itself and its next `counts[i]` of `rows` in `table`.

    `table` has the bytes of float32 rows: as unaligned floats, NumPy would copy it whole.
    """
    firsts = np.cumsum(counts) - counts
    order = np.argsort(-counts, kind="stable")
    height = max(1, _CACHED_BYTES // table.shape[1])
    fetched = np.empty((height, table.shape[1]), np.uint8)
    values = fetched.view("<f4")
    with np.errstate(all="ignore"):
        for start in range(0, len(order), height):
            group = order[start : start + height]
            places, sizes = firsts[group], counts[group]
            sums = vectors[group] + np.float32(0)  # fastText starts from zero, which turns -0 to 0
            # The longest come first, so those with a row left to add are always at the front.
            for step, active in enumerate(np.searchsorted(-sizes, -np.arange(sizes[0])).tolist()):
                table.take(rows[places[:active] + step], 0, fetched[:active], "clip")
                sums[:active] += values[:active]
            # Dividing would differ in the last bit.
            sums *= (1.0 / (sizes + 1)).astype(np.float32)[:, None]
            vectors[group] = sums
