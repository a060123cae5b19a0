"""A new local database is built in a hidden folder, and takes its name once it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vecconv.core.errors import UsageError, os_errors
from vecconv.core.location import Location
from vecconv.core.store import Store
from vecconv.core.temporary import make_temporary_folder
from vecconv.stores.registry import head_of
from vecconv.streams.locks import locked
from vecconv.streams.syncing import sync_folder
from vecconv.writing.database.outcome import Outcome


@contextmanager
def drafted(location: Location, store: Store, outcome: Outcome) -> Iterator[Location]:
    """Where to write: the location itself, if a database is there or on a server."""
    if location.is_remote or _is_taken(path := location.resolved().path):
        if (head := head_of(location)) and not store.recognises(location.path, head):
            raise UsageError(
                f"{location.name} is there already, and is no {store.name} database; "
                "remove it, or write to another name"
            )
        yield location
        return
    with os_errors(location.name, "write"):
        folder = make_temporary_folder(path.parent)
    outcome.is_draft, is_whole = True, False
    try:
        yield Location.output(folder / path.name)
        with locked(location), os_errors(location.name, "write"):
            if _is_taken(path):
                problem = "was made by another program meanwhile; try again"
                raise UsageError(f"{location.name} {problem}")
            for name in (path.name + ending for ending in store.side_files):
                # The log of a database that was deleted would be played back into this one.
                path.with_name(name).unlink(missing_ok=True)
                if (folder / name).exists():
                    os.replace(folder / name, path.with_name(name))
            is_whole = True
            os.replace(folder / path.name, path)
        sync_folder(path.parent)
    finally:
        outcome.is_draft = not is_whole or (folder / path.name).exists()
        shutil.rmtree(folder, ignore_errors=True)


def _is_taken(path: Path) -> bool:
    """An empty file, as `mktemp` leaves, holds nothing to lose."""
    return os.path.exists(path) and not (path.is_file() and not path.stat().st_size)
