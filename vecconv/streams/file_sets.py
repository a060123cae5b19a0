"""Replacing a file and its side files together.

Renames cannot be one step. So a marker, written first and removed last, records what the set
looks like before and after. While it exists, a set that matches neither is torn. In remote
storage, which has no file identities, any set with a marker counts as torn. Writers of a local
set take turns, by a lock.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vecconv.core.errors import os_errors
from vecconv.core.location import Location, LocationKind
from vecconv.core.source import Source
from vecconv.core.staged import Staged
from vecconv.streams.locks import locked
from vecconv.streams.outputs import FileOutput, Output, RemoteOutput, write_small
from vecconv.streams.side_files import KEYS, is_side_file
from vecconv.streams.storage import Status, exists, has_marker, remove, status_of

_MARKER = ".vecconv-pending"
_Identity = list[int] | None


@dataclass
class FileSet(Staged):
    data: Output
    beside: list[Location]
    """Where reading looks for this output's side files; an old one there must not stay."""
    sides: dict[str, Output] = field(default_factory=dict)
    """By their endings."""

    def add(self, ending: str, output: Output) -> Output:
        self.sides[ending] = output
        outputs = self.data, *self.sides.values()
        for one in outputs:
            one.is_durable = self.data.is_durable or output.is_durable
        return output

    def read_back(self) -> Path | None:
        written = self.data.read_back()
        for side in self.sides.values():
            side.read_back()
        return written

    def commit(self) -> None:
        self.read_back()
        with locked(self.data.location), os_errors(self.data.name, "write"):
            _commit(self.data, list(self.sides.values()), self.beside)

    def discard(self) -> None:
        for output in (self.data, *self.sides.values()):
            output.discard()


def _commit(data: Output, sides: list[Output], beside: list[Location]) -> None:
    if isinstance(data, RemoteOutput):
        _commit_remote(data, sides, beside)
        return
    local = [side for side in sides if isinstance(data, FileOutput) and type(side) is FileOutput]
    for side in sides:
        if side not in local:
            side.commit()
    if not isinstance(data, FileOutput):
        return
    replaced = [side.path for side in local]
    obsolete = [
        file.path
        for file in beside
        if os.path.lexists(file.path) and file.resolved().path not in replaced
    ]
    if local or obsolete:
        _commit_local(data, local, obsolete)
    else:
        data.commit()
        if exists(marker := marker_of(data.location)):
            remove(marker)


def _commit_remote(data: RemoteOutput, sides: list[Output], beside: list[Location]) -> None:
    replaced = [side.location for side in sides if isinstance(side, FileOutput)]
    obsolete = [file for file in beside if file not in replaced and exists(file)]
    marker = marker_of(data.location)
    # Until there is a data file, no side file can be mistaken for its own.
    if (sides or obsolete) and exists(data.location):
        write_small(marker, b"")
    for side in sides:
        side.commit()
    for file in obsolete:
        remove(file)
    data.commit()
    if exists(marker):
        remove(marker)


def _commit_local(data: FileOutput, sides: list[FileOutput], obsolete: list[Path]) -> None:
    changes: dict[Path, _Identity] = dict.fromkeys(obsolete)
    outputs = [data, *sides]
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
        if not data.temporary.exists():  # the old file is gone, so the set can only be the new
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


def may_hold_sets(folder: Location) -> bool:
    """False if one listing shows that no file in it has side files, or is being given any."""
    return folder.is_remote or bool(side_files_in(folder.text))


def side_files_in(folder: str) -> set[str]:
    """`KEYS` if a local folder has key files, and "" if it may have other side files or markers."""
    with suppress(OSError):
        names = os.listdir(os.path.expanduser(folder or "."))
        sides = (name for name in names if name.endswith((KEYS, _MARKER)) or is_side_file(name))
        return {KEYS * name.endswith(KEYS) for name in sides}
    return {""}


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
    return location.resolved().with_ending(_MARKER)


def _identity(path: Path) -> _Identity:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]
