"""Asking about files and folders, alike for paths and URLs."""

import glob
import os
import re
import stat
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from vecconv.core.errors import os_errors
from vecconv.core.options import Location
from vecconv.streams.locations import inside, is_url, is_web, names_folder
from vecconv.streams.remote import facts_of, file_system, remote_errors

_VERSION_FIELDS = ("ETag", "etag", "blob_id", "mtime", "Last-Modified", "last_modified", "created")


@dataclass(frozen=True)
class Status:
    is_folder: bool
    size: int | None
    """None for a pipe, or where a server does not say."""
    version: str | None = None
    """Changes when the content does, if the store can tell."""


def status_of(location: Location) -> Status | None:
    """None if nothing is there."""
    if is_url(location):
        if is_web(location) and names_folder(location):
            return Status(is_folder=True, size=None)
        facts = facts_of(str(location))
        return None if facts is None else _remote_status(facts)
    try:
        found = os.stat(os.path.expanduser(location))
    except (OSError, ValueError):
        return None  # opening it will say why
    size = found.st_size if stat.S_ISREG(found.st_mode) else None
    return Status(stat.S_ISDIR(found.st_mode), size, str(found.st_mtime_ns))


def _remote_status(facts: dict[str, Any]) -> Status:
    version = next((str(facts[name]) for name in _VERSION_FIELDS if facts.get(name)), None)
    return Status(facts["type"] == "directory", facts.get("size"), version)


def exists(location: Location) -> bool:
    return status_of(location) is not None


def list_folder(folder: Location) -> dict[str, Status]:
    """What is directly in it, by name."""
    if not is_url(folder):
        with os_errors(os.fspath(folder), "read"):
            names = os.listdir(os.path.expanduser(folder))
        # A broken link stays in the list, so that it is missed aloud.
        return {name: status_of(inside(folder, name)) or Status(False, 0) for name in names}
    system, path = file_system(str(folder))
    with remote_errors(str(folder), "list"):
        entries = system.ls(path, detail=True)
    found = {}
    for facts in entries:
        name = facts["name"].rstrip("/")
        if name != path.rstrip("/") and not (is_web(folder) and re.search("[?#]", name)):
            name = name.rpartition("/")[2]
            found[unquote(name) if is_web(folder) else name] = _remote_status(facts)
    return found


def is_pattern(location: Location) -> bool:
    text = os.fspath(location)
    wild = re.search(r"[*?\[]", text.partition("?")[0] if is_web(text) else text.split("]:")[-1])
    # A file may really have such a name, and so may the folder that a pattern is meant for.
    return wild is not None and (is_web(text) or not exists(location))


def matches(pattern: Location) -> dict[str, Status]:
    if not is_url(pattern):
        paths = glob.glob(os.path.expanduser(pattern), recursive=True)
        return {path: status_of(path) or Status(False, 0) for path in paths}
    url = str(pattern)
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
    if not is_url(folder):
        with os_errors(os.fspath(folder), "make the folder"):
            os.makedirs(os.path.expanduser(folder), exist_ok=True)


def remove(location: Location) -> None:
    if not is_url(location):
        with os_errors(os.fspath(location), "remove"):
            os.unlink(os.path.expanduser(location))
        return
    system, path = file_system(str(location))
    with remote_errors(str(location), "remove"):
        system.rm_file(path)
