"""Every store by name, and which of them a location is."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from vecconv.core.errors import UsageError, suggest
from vecconv.core.location import Location, LocationKind
from vecconv.core.plugins import load_plugins
from vecconv.formats.detect import is_database_file
from vecconv.formats.registry import listed_formats

if TYPE_CHECKING:
    from vecconv.core.store import Store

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
def all_stores() -> "dict[str, Store]":
    from vecconv.core.store import Store

    lines = (line.partition(":") for line in _BUILT_IN)
    ours = (getattr(import_module(f"vecconv.stores.{m}"), name)() for m, _, name in lines)
    stores = {store.name: store for store in ours}
    return stores | load_plugins(Store, "store", [*stores, *listed_formats()])


def store_at(location: Location, name: str | None) -> "Store | None":
    """The store called `name`, or else the one that the address or the content shows."""
    if name and listed_formats().keys() & {name, name.lower()}:
        if server := _by_scheme(location):
            raise UsageError(f"{location.name} is a {server.name} database, not {name}")
        return None
    if not name:
        return _by_scheme(location) or _by_content(location)
    stores = all_stores()
    if (store := stores.get(name) or stores.get(name.lower())) is None:
        hint = suggest(name, [*listed_formats(), *stores])
        raise UsageError(f"there is no format {name!r}; {hint}")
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
    filename = location.filename.lower()
    is_named_as_file = any(filename.endswith(one.endings) for one in listed_formats().values())
    if head and is_named_as_file and not is_database_file(head):
        return None
    return next((s for s in all_stores().values() if s.recognises(location.path, head)), None)
