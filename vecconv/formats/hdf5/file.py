"""Opening an HDF5 file with h5py, and checking how a dataset is stored."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vecconv.core.errors import VecconvError, show
from vecconv.core.extras import import_extra
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source

_HEAP_MAGIC = b"GCOL\1\0\0\0"
_HEAP_ITEM = struct.Struct("<H6xQ")  # its number (0 for free space) and its size


def import_h5py() -> Any:
    return import_extra("h5py", "hdf5", "HDF5")


@contextmanager
def damage_named(source: Source) -> Iterator[None]:
    try:
        yield
    except VecconvError:
        raise
    except Exception as error:  # h5py maps the library's errors to many built-in classes
        cause = "cut short" if "truncated file" in str(error) else "damaged"
        raise source.error(f"the HDF5 file is {cause}: {show(str(error), 200)}") from None


class _HeapsChecked(io.RawIOBase):
    """Variable-length text lies in heaps, and the library loops for ever in a damaged one."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._offset = 0

    def tell(self) -> int:
        return self._offset

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._source.size or 0)[whence]
        return self._offset

    def readinto(self, buffer: Any) -> int:
        data = memoryview(buffer).cast("B")
        count = self._source.read_into(self._offset, data)
        if data[:8] == _HEAP_MAGIC and not self._heap_adds_up(int.from_bytes(data[8:16], "little")):
            problem = "the HDF5 file is damaged: the sizes in this heap of text do not add up"
            raise self._source.error(problem, f"byte {self._offset}")
        self._offset += count
        return count

    def _heap_adds_up(self, size: int) -> bool:
        if self._offset + size > (self._source.size or 0):
            return False
        heap, at = self._source.read(self._offset, size), 16
        item_at, step, last = _HEAP_ITEM.unpack_from, _HEAP_ITEM.size, len(heap) - _HEAP_ITEM.size
        while at <= last:
            number, length = item_at(heap, at)
            if number == 0:
                return bool(at + length == size)
            at += step + length + -length % 8
        return at <= size


def open_file(source: Source) -> Any:
    return import_h5py().File(_HeapsChecked(source), "r")


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    with damage_named(source), open_file(source) as file:
        yield file


def check_storage(source: Source, dataset: Any, options: ReadOptions) -> None:
    place = f"dataset {show(dataset.name.removeprefix('/'))}"
    if code := _missing_filter(dataset):
        problem = f"it is compressed with filter {code}, which h5py does not have"
        raise source.error(f"{problem}; set HDF5_PLUGIN_PATH, or save it with gzip", place)
    if dataset.chunks:
        sizes = zip(dataset.shape, dataset.chunks, strict=True)
        wanted = math.prod(-(-size // chunk) for size, chunk in sizes)
        found, unit = dataset.id.get_num_chunks(), "chunks"
    else:
        wanted, found, unit = dataset.nbytes, dataset.id.get_storage_size(), "bytes"
    if found >= wanted:
        return
    # h5py would give the fill value for the rest, without a word.
    problem = f"its shape {dataset.shape} needs {wanted:,} {unit}, but {found:,} were written"
    if not options.ignore_count:
        raise source.error(f"{problem}; --ignore-count reads the rest as its fill value", place)
    source.notes.warn(f"{place}: {problem}; the rest was read as its fill value")


def _missing_filter(dataset: Any) -> int | None:
    """The number of a compression filter that the dataset needs and h5py does not have."""
    settings = dataset.id.get_create_plist()
    needed = (settings.get_filter(index)[0] for index in range(settings.get_nfilters()))
    return next((code for code in needed if not import_h5py().h5z.filter_avail(code)), None)
