"""Opening an HDF5 file with h5py, and listing its datasets."""

import io
import posixpath
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vecconv.core.errors import VecconvError, show
from vecconv.core.extras import import_extra
from vecconv.core.source import Source
from vecconv.formats.support.named_arrays import Stored, key_kind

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
        while at + _HEAP_ITEM.size <= len(heap):
            number, length = _HEAP_ITEM.unpack_from(heap, at)
            if number == 0:
                return bool(at + length == size)
            at += _HEAP_ITEM.size + length + -length % 8
        return at <= size


def open_file(source: Source) -> Any:
    return import_h5py().File(_HeapsChecked(source), "r")


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    with damage_named(source), open_file(source) as file:
        yield file


def list_datasets(file: Any) -> dict[str, Stored]:
    """By path. Nothing that leads to another file is followed."""
    h5py = import_h5py()
    found: dict[str, Stored] = {}
    aliases: dict[str, str] = {}
    groups, seen = [("", file)], {file["/"].id}
    for prefix, group in groups:
        for name in group:
            path, link = prefix + name, group.get(name, getlink=True)
            if isinstance(link, h5py.ExternalLink):
                found[path] = Stored((), "", refusal="is a link to another file; read that one")
            elif isinstance(link, h5py.SoftLink):
                aliases[path] = posixpath.normpath(posixpath.join(prefix, link.path)).lstrip("/")
            elif isinstance(item := group[name], h5py.Dataset):
                found[path] = _describe(item)
            elif isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                groups.append((f"{path}/", item))
    return found | {path: found[target] for path, target in aliases.items() if target in found}


def _describe(dataset: Any) -> Stored:
    shape = dataset.shape or ()
    try:
        dtype = dataset.dtype
    except (TypeError, ValueError):
        return Stored(shape, "unknown to NumPy")
    if dataset.is_virtual or dataset.external:
        return Stored(shape, dtype.name, refusal="keeps its values in other files; read those")
    if dtype.kind == "O" and not import_h5py().check_string_dtype(dtype):
        return Stored(shape, "variable-length list")
    return Stored(shape, dtype.name, key_kind(dtype))


def missing_filter(dataset: Any) -> int | None:
    """The number of a compression filter that the dataset needs and h5py does not have."""
    settings = dataset.id.get_create_plist()
    needed = (settings.get_filter(index)[0] for index in range(settings.get_nfilters()))
    return next((code for code in needed if not import_h5py().h5z.filter_avail(code)), None)
