"""Which failures of a web request may pass, and how long to wait for that.

urllib3 has such a policy, but it rewrites the escapes in a URL, which breaks a signature.
"""

import time
from asyncio import sleep
from collections.abc import Awaitable, Callable
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

import aiohttp

from vecconv.streams.remote_errors import reason_of

_T = TypeVar("_T")
_PAUSES = (0.5, 1, 2, 4, 8)
_LONGEST_PAUSE = 60
_PATIENCE_SECONDS = 300  # a try at a silent server takes minutes
_PASSING_STATUSES = {408, 429, *range(500, 600)} - {501, 505}


class BadReply(Exception):
    """The server sent less than was asked for, or something else."""


class GaveUp(Exception):
    """Not an OSError, which fsspec would take for an empty folder."""


async def retried(action: Callable[[], Awaitable[_T]], *, was_reached: bool = False) -> _T:
    """What `action` returns. Only a server that `was_reached` is waited for if it is not there."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    tries = 0
    while True:
        tries += 1
        try:
            return await action()
        except Exception as raised:
            # fsspec calls any web address that fails "not found".
            error = (isinstance(raised, FileNotFoundError) and raised.__cause__) or raised
            if not _may_pass(error, was_reached):
                raise
            if tries > len(_PAUSES) or time.monotonic() > deadline:
                raise GaveUp(f"{reason_of(error)} (tried {tries} times)") from None
            await sleep(min(max(_PAUSES[tries - 1], _retry_after(error)), _LONGEST_PAUSE))


def _may_pass(error: BaseException, was_reached: bool) -> bool:
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in _PASSING_STATUSES
    if isinstance(error, aiohttp.ClientSSLError):
        return False
    if isinstance(error, aiohttp.ClientConnectorError):
        return was_reached or isinstance(error.os_error, ConnectionResetError)
    return isinstance(
        error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | TimeoutError | BadReply
    )


def _retry_after(error: BaseException) -> float:
    """The seconds that the server asks for, as a number or a date."""
    asked = (getattr(error, "headers", None) or {}).get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    date = parsedate_tz(asked)
    return mktime_tz(date) - time.time() if date and date[0] <= 9999 else 0
