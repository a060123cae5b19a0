"""Whether there is a key file beside a table, which not every server says plainly."""

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import partial
from typing import Any

from vecconv.core.location import Location, LocationKind
from vecconv.core.notes import Notes
from vecconv.streams.remote import file_system
from vecconv.streams.remote_errors import reason_of, remote_errors

_FETCHED_BYTES = 256
_PAGE_TYPES = ("text/html", "application/json")


class _Unknown(Exception):
    """Why there may be a key file or not."""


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


def _is_served(key_file: Location) -> bool:
    system, url = file_system(key_file.text)
    from aiohttp import ClientResponseError

    from vecconv.streams.retries import retried

    try:
        media_type, start = system.run(retried(partial(_ask, system, url), was_reached=True))
    except ClientResponseError as error:
        if error.status >= 500:
            raise
        if error.status in (404, 410):
            return False
        raise _Unknown(reason_of(error)) from None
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
