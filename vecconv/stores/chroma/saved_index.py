"""A collection's saved index: hnswlib's records, their lengths, and a pickle of their ids."""

import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.formats.indexes.hnswlib import record_layout, unpack_records
from vecconv.formats.pickled.machine import unpickle
from vecconv.formats.pickled.values import Instance

HEADER, VERSION = "header.bin", b"\1\0\0\0"
"""The file has the version, and then hnswlib's own header."""
COPY_AGAIN = "copy the whole database again"
_IDS, _RECORDS, _LENGTHS = "index_metadata.pickle", "data_level0.bin", "length.bin"
_SIZES = struct.Struct("<4s16xQQ64x")
_WIDEST_GAP = 4
"""So many records are read rather than skipped."""


def check_index(index: Path, is_saved: bool, notes: Notes, remedy: str) -> bool:
    """Whether there is one. Chroma would take a short length.bin for other values."""
    if not (is_saved or (index / _IDS).exists()):
        return False
    sizes = {_IDS: 1, HEADER: _SIZES.size}
    with suppress(OSError, struct.error), (index / HEADER).open("rb") as file:
        version, rows, row_bytes = _SIZES.unpack(file.read(_SIZES.size))
        if version == VERSION:
            sizes |= {_RECORDS: rows * row_bytes, _LENGTHS: 4 * rows}
    for name, size in sizes.items():
        if not (index / name).is_file() or (index / name).stat().st_size < size:
            raise notes.error(
                f"{index.name}/{name} is missing or cut short, and the vectors are in that "
                f"folder; {remedy}"
            )
    return True


class SavedIndex:
    def __init__(self, folder: Path, dim: int, is_cosine: bool, notes: Notes) -> None:
        with (folder / _IDS).open("rb") as file:
            saved: Any = unpickle(Source(file, notes, size=(folder / _IDS).stat().st_size))
        match saved := saved.attributes if type(saved) is Instance else saved:
            case {"id_to_label": dict(labels)} if all(type(n) is int for n in labels.values()):
                self.labels: dict[str, int] = labels
            case _:
                raise notes.error(f"cannot read the ids in {folder.name}/{_IDS}; {COPY_AGAIN}")
        self.last_logged = saved.get("max_seq_id")
        """Later versions have it in the catalog."""
        with (folder / HEADER).open("rb") as file:
            layout = record_layout(file.read(_SIZES.size)[len(VERSION) :])
        if layout is None or layout[2] - layout[1] != 4 * dim:
            raise notes.error(f"{folder.name} is no index of {dim} values a row; {COPY_AGAIN}")
        self._folder, self._dim, (rows, self._values, self._label) = folder, dim, layout
        self._lengths = np.fromfile(folder / _LENGTHS, "<f4", rows) if is_cosine else None
        found, step = np.empty(rows, np.int64), BATCH_BYTES // (self._label + 8) + 1
        with (folder / _RECORDS).open("rb") as file:
            for at in range(0, rows, step):
                _, own, live = self._records(file, at, min(step, rows - at))
                found[at : at + step] = np.where(live, own.view(np.int64), -1)
        self._places = np.argsort(found, kind="stable")
        self._sorted_labels = found[self._places]

    def fill(self, vectors: Array, ids: list[str]) -> Array:
        """Give these rows their vectors, and tell which had one."""
        if not len(self._places):
            return np.zeros(len(ids), bool)
        labels = np.array([self.labels.get(its, -2) for its in ids], np.int64)
        at = np.searchsorted(self._sorted_labels, labels, "right") - 1
        rows = np.flatnonzero(found := self._sorted_labels[at] == labels)
        rows = rows[np.argsort(self._places[at[rows]])]
        places = self._places[at[rows]]
        cuts = np.flatnonzero(np.diff(places) > _WIDEST_GAP) + 1
        with (self._folder / _RECORDS).open("rb") as file:
            for some, near in zip(np.split(rows, cuts), np.split(places, cuts), strict=True):
                if len(near):
                    values = self._records(file, near[0], near[-1] + 1 - near[0])[0]
                    vectors[some] = values.view("<f4")[near - near[0]]
        if self._lengths is not None:
            vectors *= self._lengths[self._places[at], None]
        return np.asarray(found)

    def _records(self, file: Any, first: int, count: int) -> tuple[Array, Array, Array]:
        file.seek(first * (size := self._label + 8))
        records = np.frombuffer(file.read(count * size), np.uint8).reshape(count, size)
        return unpack_records(records, self._values, self._label)


def as_if_indexed(vectors: Array) -> Array:
    """Under cosine, what Chroma gives for a logged vector: a unit vector times a length."""
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.cumsum(vectors * vectors, axis=1)[:, -1:])
        products = vectors * (np.float32(1) / (lengths + np.float32(1e-30))) * lengths
    return np.where((lengths > 0) & np.isfinite(lengths), products, vectors)
