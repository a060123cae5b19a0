"""Refusing a repeated key before a database sees it, in 8 bytes a key."""

from collections.abc import Iterable, Iterator

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.notes import Notes


def key_hashes(keys: list[str]) -> Array:
    # Python hashes a string's stored bytes, which are the same for "bk" and "止".
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    return np.fromiter(map(hash, keys), np.int64, len(keys)) ^ lengths


class KeySet:
    """Hashes in sorted runs, each less than half as long as the one before."""

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, hashes: Array) -> None:
        merged = [hashes]
        while self._runs and len(self._runs[-1]) <= 2 * sum(map(len, merged)):
            merged.append(self._runs.pop())
        if len(run := np.concatenate(merged)):
            run.sort()
            self._runs.append(run)

    def has(self, hashes: Array) -> Array:
        found = np.zeros(len(hashes), bool)
        for run in self._runs:
            found |= run.take(run.searchsorted(hashes), mode="clip") == hashes
        return found


def unique(
    batches: Iterable[Batch],
    seen: KeySet,
    stored: KeySet | None,
    notes: Notes,
    holder: str = "a database",
) -> Iterator[Batch]:
    """The batches, whose keys are added to `seen`. None may be there already, or in `stored`."""
    for batch in batches:
        if batch.keys:
            hashes = key_hashes(batch.keys)
            ordered = np.sort(hashes)  # which is much quicker to look up
            if stored is not None and stored.has(ordered).any():
                problem = (
                    "the collection has this key already; --duplicates update takes the new row, "
                    "and --duplicates first keeps the old one"
                )
                raise notes.error(problem, batch.place(int(stored.has(hashes).argmax())))
            if (ordered[1:] == ordered[:-1]).any() or seen.has(ordered).any():
                repeats = np.ones(len(batch), bool)
                repeats[np.unique(hashes, return_index=True)[1]] = False
                raise notes.error(
                    f"duplicate key, which {holder} cannot hold; "
                    "--duplicates first or last keeps one of each",
                    batch.place(int((repeats | seen.has(hashes)).argmax())),
                )
            seen.add(ordered)
        yield batch
