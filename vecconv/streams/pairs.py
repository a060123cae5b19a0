"""Replacing a file and its key file together.

Two renames cannot be one step. So a marker, written first and removed last, records what the pair
looks like before and after. While it exists, a pair that matches neither is torn. In remote
storage, which has no file identities, any pair with a marker counts as torn. Writers of a local
pair take turns, by a lock.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vecconv.core.errors import os_errors
from vecconv.core.location import Location, LocationKind
from vecconv.core.source import Source
from vecconv.core.staged import Staged
from vecconv.streams.locks import locked
from vecconv.streams.outputs import FileOutput, Output, RemoteOutput, write_small
from vecconv.streams.storage import Status, exists, has_marker, remove, status_of

_Identity = list[int] | None


@dataclass
class Pair(Staged):
    data: Output
    keys: Output | None
    beside: list[Location]
    """Where reading looks for this output's keys; an old file there must not stay."""

    def __post_init__(self) -> None:
        if self.keys:
            self.data.is_durable = self.keys.is_durable = (
                self.data.is_durable or self.keys.is_durable
            )

    def read_back(self) -> Path | None:
        written = self.data.read_back()
        if self.keys:
            self.keys.read_back()
        return written

    def commit(self) -> None:
        self.read_back()
        with locked(self.data.location), os_errors(self.data.name, "write"):
            _commit(self.data, self.keys, self.beside)

    def discard(self) -> None:
        for output in filter(None, (self.data, self.keys)):
            output.discard()


def _commit(data: Output, keys: Output | None, beside: list[Location]) -> None:
    if isinstance(data, RemoteOutput):
        _commit_remote(data, keys, beside)
        return
    paired = keys if isinstance(data, FileOutput) and type(keys) is FileOutput else None
    if keys and not paired:
        keys.commit()
    if not isinstance(data, FileOutput):
        return
    replaced = paired.path if paired else None
    obsolete = [
        file.path
        for file in beside
        if os.path.lexists(file.path) and file.resolved().path != replaced
    ]
    if paired or obsolete:
        _commit_local(data, paired, obsolete)
    else:
        data.commit()
        if exists(marker := marker_of(data.location)):
            remove(marker)


def _commit_remote(data: RemoteOutput, keys: Output | None, beside: list[Location]) -> None:
    replaced = keys.location if isinstance(keys, FileOutput) else None
    obsolete = [file for file in beside if file != replaced and exists(file)]
    marker = marker_of(data.location)
    # Until there is a data file, no key file can be mistaken for its own.
    if (keys or obsolete) and exists(data.location):
        write_small(marker, b"")
    if keys:
        keys.commit()
    for file in obsolete:
        remove(file)
    data.commit()
    if exists(marker):
        remove(marker)


def _commit_local(data: FileOutput, keys: FileOutput | None, obsolete: list[Path]) -> None:
    changes: dict[Path, _Identity] = dict.fromkeys(obsolete)
    outputs = [data, keys] if keys else [data]
    changes |= {output.path: _identity(output.temporary) for output in outputs}
    before = [] if is_torn(data.location) else [list(map(_identity, changes))]
    record = {
        "files": [_from_folder(path, data.path.parent) for path in changes],
        "whole": [*before, list(changes.values())],
    }
    marker = marker_of(data.location)

    def replace_all() -> None:
        for output in outputs:
            if output.temporary.exists():
                output.commit()
        for path in obsolete:
            path.unlink(missing_ok=True)

    try:
        write_small(marker, json.dumps(record).encode(), durable=data.is_durable)
        replace_all()
    except (KeyboardInterrupt, SystemExit):
        if not data.temporary.exists():  # the old file is gone, so the pair can only be the new
            replace_all()
        raise
    finally:
        if exists(marker) and not is_torn(data.location):
            remove(marker)


def _from_folder(path: Path, folder: Path) -> str:
    try:
        return os.path.relpath(path, folder)
    except ValueError:  # on another of Windows' drives
        return str(path)


def is_torn(location: Location) -> bool:
    if not has_marker(marker := marker_of(location)):
        return False
    if not location.is_remote:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record, folder = json.loads(marker.path.read_bytes()), marker.path.parent
            return [_identity(folder / name) for name in record["files"]] not in record["whole"]
    return True


def is_current(location: Location, source: Source) -> bool:
    """Whether a local file's name still leads to the file that was opened."""
    if source.stored.path is None:
        return True
    status = status_of(location)
    return status is not None and status.inode == source.stored.identity()[0]


def remote_version(location: Location) -> Status | None:
    """What stands in for `is_current` in a store that vecconv may be writing to."""
    return status_of(location) if location.kind is LocationKind.URL else None


def marker_of(location: Location) -> Location:
    return location.resolved().with_ending(".vecconv-pending")


def _identity(path: Path) -> _Identity:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]
