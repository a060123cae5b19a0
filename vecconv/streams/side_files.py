"""Where side files are, and whether they exist, which not every server says plainly."""

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from functools import partial
from typing import Any

from vecconv.core.location import Location, LocationKind
from vecconv.core.notes import Notes
from vecconv.core.report import SIDE_FILES
from vecconv.streams.compression import CODECS, split_compression
from vecconv.streams.remote import file_system
from vecconv.streams.remote_errors import reason_of, remote_errors
from vecconv.streams.storage import names_for

ENDINGS = KEYS, COLUMNS, META = tuple(SIDE_FILES.values())
_FETCHED_BYTES = 256
_PAGE_TYPES = ("text/html", "application/json")


class _Unknown(Exception):
    """Why there may be a key file or not."""


def beside(location: Location, *endings: str) -> list[Location]:
    """Where a file's side files are looked for, in order: those with these endings, or all."""
    names = names_for(location)
    return [name.with_ending(ending) for ending in endings or ENDINGS for name in names]


def is_side_file(filename: str) -> bool:
    return split_compression(filename)[0].lower().endswith(ENDINGS)


def left_behind(location: Location) -> list[Location]:
    """The descriptions that a local file would have had before it was compressed or unpacked."""
    stem, codec = split_compression(path := str(location.path))
    earlier = [stem] if codec else [f"{path}.{other}" for other in CODECS]
    names = [name + META for name in earlier] + [f"{stem}{META}.{codec}"] * bool(codec)
    found = [name for name in names if os.path.exists(name)]
    # Beside a file that is still there, they are that file's.
    return [Location.input(n) for n in found if not os.path.exists(n.rpartition(META)[0])]


def meta_file_exists(file: Location) -> bool:
    """False if that cannot be told: most files have none, and many servers will not say so."""
    if not file.is_remote:
        return os.path.lexists(os.path.expanduser(file.text))
    with remote_errors(file.text, "read"), suppress(_Unknown):
        if file.kind is not LocationKind.WEB:
            return _is_stored(file)
        # Some servers answer any name with 200.
        served = _served(file)
        return served is not None and served[1].lstrip().startswith(b"{")
    return False


def key_file_exists(key_file: Location, table: Location, notes: Notes) -> bool:
    """Whether to open `key_file`. If that cannot be told, it is False, with a warning."""
    if not key_file.is_remote:
        return os.path.lexists(key_file.path)  # a dangling link is opened, and fails aloud
    with remote_errors(key_file.text, "read"):
        try:
            return (
                _is_served(key_file) if key_file.kind is LocationKind.WEB else _is_stored(key_file)
            )
        except _Unknown as unknown:
            reason = key_file.hide_secrets(str(unknown))
    notes.about(table.name).warn(
        f"read without keys, but it may have some: cannot tell whether {key_file.filename} "
        f"exists ({reason}); if there is a key file, name it with --keys-file"
    )
    return False


def _is_stored(key_file: Location) -> bool:
    system, path = file_system(key_file.text)
    try:
        system.info(path)
    except FileNotFoundError:
        return False
    except PermissionError:
        raise _Unknown("access is denied") from None
    return True


def _served(file: Location) -> tuple[str, bytes] | None:
    """Its media type and its start."""
    system, url = file_system(file.text)
    from aiohttp import ClientResponseError

    from vecconv.streams.retries import retried

    try:
        media_type, start = system.run(retried(partial(_ask, system, url), was_reached=True))
    except ClientResponseError as error:
        if error.status >= 500:
            raise
        if error.status in (404, 410):
            return None
        raise _Unknown(reason_of(error)) from None
    return media_type, start


def _is_served(key_file: Location) -> bool:
    if (served := _served(key_file)) is None:
        return False
    media_type, start = served
    # Some servers answer any name with 200. What passes here still needs a key for each row.
    is_binary = b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    if media_type in _PAGE_TYPES or is_binary or key_file.filename.encode() in start:
        raise _Unknown("the server's answer does not look like a list of keys")
    return True


async def _ask(system: Any, url: str) -> tuple[str, bytes]:
    start = b""
    async with await system.ask(url, range(_FETCHED_BYTES)) as reply:
        while reply.ok and (piece := await reply.content.read(_FETCHED_BYTES - len(start))):
            start += piece
    return reply.content_type, start
