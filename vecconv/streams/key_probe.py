"""Whether there is a key file beside a table, which not every server says plainly."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

from vecconv.core.location import Kind, Location
from vecconv.core.notes import Notes
from vecconv.streams.remote import file_system, reason_of, remote_errors

_MADE_UP = ".no-such-file"
_FETCHED_BYTES, _COMPARED_BYTES = 64, 8  # further on, a page may hold the time or a request's id


class _Unknown(Exception):
    """Why there may be a key file or not."""


@dataclass(frozen=True)
class _Answer:
    media_type: str
    start: bytes


def key_file_exists(key_file: Location, table: Location, notes: Notes) -> bool:
    """Whether to open `key_file`. If that cannot be told, it is False, with a warning."""
    if not key_file.is_remote:
        return os.path.lexists(key_file.path)  # a dangling link is opened, and fails aloud
    with remote_errors(key_file.text, "read"):
        try:
            return (
                _is_served(key_file, table) if key_file.kind is Kind.WEB else _is_stored(key_file)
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


def _is_served(key_file: Location, table: Location) -> bool:
    """Any text can be a key, so the test is whether a made-up name gets the same answer."""
    if (answer := _answer_to(key_file)) is None:
        return False
    from vecconv.streams.retries import GaveUp

    made_up = table.with_ending(_MADE_UP + key_file.name.removeprefix(table.name))
    try:
        to_any_name = _answer_to(made_up)
    except (_Unknown, GaveUp):
        return True
    if answer == to_any_name:
        raise _Unknown("the server gives the same answer for any name")
    return True


def _answer_to(location: Location) -> _Answer | None:
    """None if the server says that there is no such file."""
    system, url = file_system(location.text)
    from aiohttp import ClientResponseError

    from vecconv.streams.retries import retried

    try:
        answer: _Answer = system.run(retried(partial(_ask, system, url), was_reached=True))
    except ClientResponseError as error:
        if error.status >= 500:
            raise
        if error.status in (404, 410):
            return None
        raise _Unknown(reason_of(error)) from None
    return answer


async def _ask(system: Any, url: str) -> _Answer:
    start = b""
    async with await system.ask(url, range(_FETCHED_BYTES)) as reply:
        while reply.ok and (piece := await reply.content.read(_FETCHED_BYTES - len(start))):
            start += piece
    # A page may quote the name that was asked for.
    return _Answer(reply.content_type, start.replace(_MADE_UP.encode(), b"")[:_COMPARED_BYTES])
