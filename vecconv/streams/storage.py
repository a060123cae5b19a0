"""Asking about files and folders, alike for paths and URLs."""

import glob
import os
import re
import shutil
import stat
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from vecconv.core.errors import os_errors
from vecconv.core.location import Location, LocationKind
from vecconv.streams.remote import facts_of, file_system, is_sftp
from vecconv.streams.remote_errors import remote_errors
from vecconv.streams.syncing import sync_folder

SMALL_BYTES = 1 << 20
_VERSION_FIELDS = ("ETag", "etag", "blob_id", "mtime", "Last-Modified", "last_modified", "created")
# Windows starts a long path with \\?\.
_WILDCARD = re.compile(r"[*\[]|(?<!\A[\\/]{2})\?")
_DESCRIPTORS = {LocationKind.STDIN: 0, LocationKind.STDOUT: 1}


class Status(NamedTuple):
    is_folder: bool
    size: int | None
    """None for a pipe, or where a server does not say."""
    version: str | None = None
    """Changes when the content does, if the store can tell."""
    inode: int | None = None


def status_of(location: Location) -> Status | None:
    """None if nothing is there."""
    if location.kind in _DESCRIPTORS:
        return Status(is_folder=False, size=None)
    if location.kind is LocationKind.WEB and location.names_folder:
        return Status(is_folder=True, size=None)
    if location.is_remote:
        facts = facts_of(location.text)
        return None if facts is None else _remote_status(facts)
    return _status_at(os.path.expanduser(location.text))


def _status_at(path: str) -> Status | None:
    try:
        return _local_status(os.stat(path))
    except (OSError, ValueError):
        return None  # opening it will say why


def read_small(path: str, listed: Status | None = None) -> bytes:
    """An OSError unless it is a small, regular file, no link, and still as listed."""
    found = os.lstat(path := os.path.expanduser(path))
    if stat.S_ISREG(found.st_mode) and found.st_size <= SMALL_BYTES:
        with open(path, "rb", buffering=0) as file:
            data, now = file.read(found.st_size + 1), _local_status(os.fstat(file.fileno()))
        if now == (listed or _local_status(found)) and len(data) == now.size:
            return data
    raise OSError(f"{path} is not as it was listed")


def _local_status(found: os.stat_result) -> Status:
    size = found.st_size if stat.S_ISREG(found.st_mode) else None
    return Status(stat.S_ISDIR(found.st_mode), size, str(found.st_mtime_ns), found.st_ino)


def _remote_status(facts: dict[str, Any]) -> Status:
    version = next((str(facts[name]) for name in _VERSION_FIELDS if facts.get(name)), None)
    return Status(facts["type"] == "directory", facts.get("size"), version)


def exists(location: Location) -> bool:
    return status_of(location) is not None


def has_marker(location: Location) -> bool:
    """Whether a file that only vecconv writes is there. It never writes to the web."""
    return location.kind is not LocationKind.WEB and exists(location)


def is_folder(location: Location) -> bool:
    if location.kind is LocationKind.WEB:
        return location.names_folder
    status = status_of(location)
    return status is not None and status.is_folder


def is_stream(location: Location) -> bool:
    """True for stdin, stdout, a pipe or a device: these are read once, or written in place."""
    if location.kind is not LocationKind.PATH:
        return not location.is_remote
    status = _status_at(path := os.path.expanduser(location.text))
    descriptor = os.path.abspath(path).startswith(("/dev/fd/", "/dev/stdout", "/dev/stderr"))
    return descriptor or (status is not None and status.size is None and not status.is_folder)


def local_file(location: Location) -> Path | None:
    """The path without links, unless it is remote or a stream."""
    return None if location.is_remote or is_stream(location) else location.resolved().path


def is_same_file(given: Location, output: Location) -> bool:
    """Whether writing `output` would destroy what is read from `given`."""
    if given.is_remote or output.is_remote:
        return given.name == output.name
    try:
        read = os.stat(_DESCRIPTORS.get(given.kind, os.path.expanduser(given.text)))
        written = os.stat(_DESCRIPTORS.get(output.kind, output.path))
    except (OSError, ValueError):
        return False
    return os.path.samestat(read, written) and read.st_size > 0


def names_for(location: Location) -> list[Location]:
    """The names that files beside it may go by. For a link, the file's own comes first."""
    if location.kind is not LocationKind.PATH:
        return [location] if location.is_remote else []
    own = Location(location.kind, str(location.path))
    return [location.resolved(), own] if os.path.islink(location.path) else [own]


def list_folder(folder: Location) -> dict[str, Status]:
    """What is directly in it, by name."""
    if not folder.is_remote:
        with os_errors(folder.name, "read"):
            names, within = os.listdir(folder.path), os.path.join(folder.path, "")
        # A broken link stays in the list, so that it is missed aloud.
        return {name: _status_at(within + name) or Status(False, 0) for name in names}
    system, path = file_system(folder.text)
    with remote_errors(folder.text, "list"):
        entries = system.ls(path, detail=True)
    found, is_web = {}, folder.kind is LocationKind.WEB
    for facts in entries:
        name = facts["name"].rstrip("/")
        if name != path.rstrip("/") and not (is_web and re.search("[?#]", name)):
            name = name.rpartition("/")[2]
            found[unquote(name) if is_web else name] = _remote_status(facts)
    return found


def is_pattern(location: Location) -> bool:
    text, is_web = location.text, location.kind is LocationKind.WEB
    wild = _WILDCARD.search(text.partition("?")[0] if is_web else text.split("]:")[-1])
    # A file may really have such a name, and so may the folder that a pattern is meant for.
    return wild is not None and (is_web or not exists(location))


def matches(pattern: Location) -> list[tuple[Location, str, Status]]:
    """Each match, with its name below the pattern's fixed folders, which has / on any system."""
    expanded = replace(pattern, text=os.path.expanduser(pattern.text))
    start = _WILDCARD.split(expanded.slashed)[0].rfind("/") + 1
    found = ((replace(pattern, text=text), status) for text, status in _matches(expanded).items())
    return [(match, match.slashed[start:].rstrip("/"), status) for match, status in found]


def _matches(pattern: Location) -> dict[str, Status]:
    if not pattern.is_remote:
        paths = glob.glob(pattern.text, recursive=True)
        return {path: _status_at(path) or Status(False, 0) for path in paths}
    url = pattern.text
    system, path = file_system(url)
    with remote_errors(url, "list"):
        found = system.glob(path, detail=True)
    prefix = url[: -len(path)] if url.endswith(path) else None
    return {
        system.unstrip_protocol(name) if prefix is None else prefix + name: _remote_status(facts)
        for name, facts in found.items()
        # Some tools store an empty object under a folder's own name.
        if not (name.endswith("/") and facts["type"] == "file")
    }


def make_folder(folder: Location) -> None:
    """Remote folders come into being with their first file."""
    if not folder.is_remote:
        with os_errors(folder.name, "make the folder"):
            os.makedirs(folder.path, exist_ok=True)


def remove(location: Location) -> None:
    if not location.is_remote:
        with os_errors(location.name, "remove"):
            os.unlink(location.path)
        return
    system, path = file_system(location.text)
    with remote_errors(location.text, "remove"):
        system.rm_file(path)


def move(file: Location, place: Location) -> None:
    if not file.is_remote:
        with os_errors(place.name, "write"):
            os.replace(file.path, place.path)
        return
    (system, path), (_, new_path) = file_system(file.text), file_system(place.text)
    with remote_errors(place.text, "write"):
        if is_sftp(file.text):  # which can rename, but not copy
            system.mv(path, new_path)
        else:
            system.cp_file(path, new_path)
            system.rm_file(path)


def remove_folder(folder: Location) -> None:
    """A folder of our own, with what is in it, if it is there."""
    if not exists(folder):
        return
    if not folder.is_remote:
        with os_errors(folder.name, "remove"):
            shutil.rmtree(folder.path)
        return
    system, path = file_system(folder.text)
    with remote_errors(folder.text, "remove"):
        system.rm(path, recursive=True)


def sync_names(folder: Location) -> None:
    if not folder.is_remote:
        sync_folder(folder.path)
