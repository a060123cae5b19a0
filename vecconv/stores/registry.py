"""Every store by name, and which of them a location is."""

import os
import warnings
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from vecconv.core.errors import UsageError, VecconvWarning, suggest
from vecconv.core.location import Location, LocationKind
from vecconv.formats.registry import all_formats

if TYPE_CHECKING:
    from vecconv.core.store import Store

ENTRY_POINT_GROUP = "vecconv.stores"

# Where two recognise a path, the earlier line wins.
_BUILT_IN = (
    "chroma.store:Chroma",
    "qdrant.store:Qdrant",
    "milvus.store:Milvus",
    "lance.store:Lance",
    "duckdb.store:DuckDb",
    "sqlite.store:Sqlite",
    "postgres.store:Postgres",
)
_HEAD_BYTES = 64


@cache
def _built_in() -> "dict[str, Store]":
    lines = (line.partition(":") for line in _BUILT_IN)
    stores = (getattr(import_module(f"vecconv.stores.{m}"), name)() for m, _, name in lines)
    return {store.name: store for store in stores}


@cache
def all_stores() -> "dict[str, Store]":
    from importlib.metadata import entry_points

    from vecconv.core.store import Store

    stores = dict(_built_in())
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        # Someone else's broken package must not stop the stores that work.
        try:
            store = loaded() if isinstance(loaded := entry.load(), type) else loaded
            if not isinstance(store, Store):
                raise TypeError("it is not a vecconv.plugin.Store")
            if store.name in stores or store.name in all_formats():
                raise ValueError(f"the name {store.name} is taken")
            stores[store.name] = store
        except Exception as error:
            message = f"the store plugin {entry.value} was not loaded: {error}"
            warnings.warn(message, VecconvWarning, stacklevel=1)
    return stores


def store_at(location: Location, name: str | None) -> "Store | None":
    """The store called `name`, or else the one that the address or the content shows."""
    if name and (name in all_formats() or name.lower() in all_formats()):
        if server := _by_scheme(location):
            raise UsageError(f"{location.name} is a {server.name} database, not {name}")
        return None
    if not name:
        return _by_scheme(location) or _by_content(location)
    stores = all_stores()
    if (store := stores.get(name) or stores.get(name.lower())) is None:
        raise UsageError(f"there is no format {name!r}; {suggest(name, [*all_formats(), *stores])}")
    return reachable(store, location)


def store_written_as(location: Location) -> "Store | None":
    lowered = location.filename.lower()
    store = next((s for s in all_stores().values() if lowered.endswith(s.suffixes)), None)
    return store and reachable(store, location)


def reachable(store: "Store", location: Location) -> "Store":
    if location.scheme in store.schemes or (
        location.kind is LocationKind.PATH and store.is_embedded
    ):
        return store
    places = ["a local path"] * store.is_embedded
    places += [f"an address that starts {scheme}://" for scheme in store.schemes[:1]]
    # What was given is not quoted: it may be a connection string with a password.
    raise UsageError(f"a {store.name} database is named by {' or '.join(places)}")


def head_of(location: Location) -> bytes | None:
    """How a local file starts, nothing for a folder, and None for anything else."""
    if location.kind is not LocationKind.PATH:
        return None
    path = os.path.expanduser(location.text)
    # Reading from a descriptor's name could move its position.
    if not os.path.isfile(path) or os.path.abspath(path).startswith(("/dev/fd/", "/dev/std")):
        return b"" if os.path.isdir(path) else None
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(_HEAD_BYTES) or None
    except OSError:
        return None  # opening it will say why


def _by_scheme(location: Location) -> "Store | None":
    if location.kind is not LocationKind.URL:
        return None
    return next(
        (store for store in all_stores().values() if location.scheme in store.schemes), None
    )


def _by_content(location: Location) -> "Store | None":
    head = head_of(location)
    if head is None or (head and b"\0" not in head):
        return None  # so text is read without importing any store
    # Looking for plugins takes longer than the rest of this, and a format's name spares it.
    endings = tuple(e for f in all_formats().values() for e in (*f.suffixes, *f.other_suffixes))
    stores = _built_in() if head and location.filename.lower().endswith(endings) else all_stores()
    return next((s for s in stores.values() if s.recognises(location.path, head)), None)
