"""The datasets of an HDF5 file. There may be a million, so h5py's low-level calls are used."""

import posixpath
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.column import plain
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.hdf5 import matlab
from vecconv.formats.hdf5.file import check_storage, import_h5py, opened
from vecconv.formats.support.stored_array import Stored, item_kind

# What MATLAB, PyTables and hdf5storage note of every dataset.
_BOOKKEEPING = ("MATLAB_", "H5PATH", "Python.")
_PYTABLES = {"CLASS", "FLAVOR", "TITLE", "VERSION"}
_CACHE_BYTES, _MOST_CACHE_BYTES = 1 << 20, 128 << 20  # the most is the library's own limit
_HAS_SYMBOL_TABLE = 1 << 0x11


def list_datasets(file: Any) -> dict[str, Stored]:
    """By path. Nothing that leads to another file is followed."""
    h5py = import_h5py()
    found: dict[str, Stored] = {}
    aliases: dict[str, str] = {}
    shared: dict[Stored, Stored] = {}
    groups, seen = [""], {h5py.h5o.get_info(file["/"].id).addr}
    cached: dict[int, int] = {}
    for prefix in groups:
        group = file[prefix or "/"]
        _fit_cache(file, group, cached)
        for name in group:
            path, raw = prefix + name, name.encode()
            link = group.id.links.get_info(raw)
            if link.type == h5py.h5l.TYPE_SOFT:
                target = group.id.links.get_val(raw).decode()
                aliases[path] = posixpath.normpath(posixpath.join(prefix, target)).lstrip("/")
            elif link.type != h5py.h5l.TYPE_HARD:
                found[path] = Stored((), "", refusal="is a link to another file; read that one")
            elif isinstance(item := h5py.h5o.open(group.id, raw), h5py.h5d.DatasetID):
                stored = _describe(h5py, item)
                found[path] = shared.setdefault(stored, stored)
            elif isinstance(item, h5py.h5g.GroupID) and path not in matlab.INTERNAL_GROUPS:
                if h5py.h5a.exists(item, b"MATLAB_sparse"):
                    found[path] = Stored((), "", refusal="is a sparse matrix; save its full()")
                elif link.u not in seen:
                    seen.add(link.u)
                    groups.append(f"{path}/")
    found.update({path: found[target] for path, target in aliases.items() if target in found})
    return found


def _fit_cache(file: Any, group: Any, cached: dict[int, int]) -> None:
    """Size the library's cache for this group too. `cached` has the largest heap at each depth.

    A group's names are one heap, which is read again for each dataset unless it fits. Any more
    room fills with datasets' headers, which take many times their size in memory.
    """
    info, depth = import_h5py().h5o.get_info(group.id), group.name.rstrip("/").count("/")
    heap = info.meta_size.obj.heap_size if info.hdr.mesg.present & _HAS_SYMBOL_TABLE else 0
    if heap > cached.get(depth, -1):
        cached[depth], settings = heap, file.id.get_mdc_config()
        size = min(_CACHE_BYTES + sum(cached.values()), _MOST_CACHE_BYTES)
        settings.set_initial_size = True
        settings.initial_size = settings.min_size = settings.max_size = size
        file.id.set_mdc_config(settings)


def _describe(h5py: Any, dataset: Any) -> Stored:
    shape, settings = dataset.shape or (), dataset.get_create_plist()
    try:
        dtype = dataset.dtype
    except (TypeError, ValueError):
        return Stored(shape, "unknown to NumPy")
    if settings.get_layout() == h5py.h5d.VIRTUAL or settings.get_external_count():
        return Stored(shape, dtype.name, refusal="keeps its values in other files; read those")
    names: list[str] = []
    h5py.h5a.iterate(dataset, lambda name: names.append(name.decode(errors="replace")))
    stored = Stored(shape, dtype.name, item_kind(dtype), attributes=tuple(names))
    if dtype.kind == "O" and not h5py.check_string_dtype(dtype):
        stored = Stored(shape, "variable-length list")
    if matlab.CLASS in names:
        stored = matlab.describe_variable(h5py.Dataset(dataset), stored)
    own = (n for n in stored.attributes if not n.startswith(_BOOKKEEPING) and n not in _PYTABLES)
    return replace(stored, attributes=tuple(own))


def fetch_datasets(
    source: Source, options: ReadOptions, names: Sequence[str], attributes: Sequence[str]
) -> Generator[tuple[Array, list[Any]], None, None]:
    """Small datasets, whole, each with the values of these attributes."""
    h5py = import_h5py()
    with opened(source) as file:
        cached: dict[int, int] = {}
        parents: list[str] = []
        for name in names:
            path = ["/" + name[:end] for end, sign in enumerate("/" + name) if sign == "/"]
            for parent in path:
                if parent not in parents:
                    _fit_cache(file, file[parent], cached)
            parents = path
            dataset = h5py.h5o.open(file.id, name.encode())
            if dataset.get_offset() is None or not dataset.get_storage_size():
                check_storage(source, h5py.Dataset(dataset), options)
            values = np.zeros(dataset.shape, dataset.dtype)
            dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
            own = h5py.Dataset(dataset).attrs if attributes else {}
            try:
                cells = [_as_cell(own[attribute], options) for attribute in attributes]
            except UnicodeError:
                problem = f"an attribute is not valid {options.encoding}; pass --encoding"
                raise source.error(problem, f"dataset {show(name)}") from None
            yield values, cells


def _as_cell(value: Any, options: ReadOptions) -> Any:
    value = plain(value)
    if isinstance(value, list | tuple):
        return [_as_cell(item, options) for item in value]
    if isinstance(value, str):  # h5py has escaped the bytes that are not UTF-8
        value = value.encode(errors="surrogateescape")
    if isinstance(value, bytes):
        return value.decode(options.encoding, options.encoding_errors)
    if isinstance(value, import_h5py().Empty):
        return None
    return value if isinstance(value, int | float) else str(value)
