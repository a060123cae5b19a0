"""An HTTP server's address and key, its limits, and its client's errors in plain words."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from time import sleep
from typing import Any, Self, TypeVar
from urllib.parse import parse_qsl, unquote

from vecconv.core.errors import UsageError
from vecconv.core.location import Location

T = TypeVar("T")

PATIENCE_SECONDS = 300
# Servers answer 400, 422 or 429 to these, as they do to much else.
_TOO_LARGE = re.compile(
    r"exceeded quota limit|limit exceeded \d+ >|split your request|larger than allowed"
    r"|(payload|entity|content) too large|greater than max batch size",
    re.IGNORECASE,
)
_URL = re.compile(
    r"[^+:]*(?:\+(?P<transport>https?))?://(?:(?P<login>[^?]*)@)?(?P<host>[\w.-]+|\[[\w:.]+\])"
    r"(?::(?P<port>\d{1,5}))?(?P<path>/[^?@]*)?(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Address:
    host: str
    port: int | None
    path: tuple[str, ...]
    tls: bool
    user: str = field(repr=False)
    """Only beside a password, which is then the `key`."""
    key: str = field(repr=False)

    @classmethod
    def parse(cls, location: Location, key_variable: str) -> Self:
        scheme, url = location.scheme, _URL.fullmatch(location.text)
        query = dict(parse_qsl(((url and url["query"]) or "").replace("+", "%2B")))
        if url is None or query.keys() - {"api_key", "token"}:
            raise UsageError(
                f"expected an address like {scheme}://HOST:PORT or {scheme}+https://KEY@HOST:PORT"
            )
        user, _, key = map(unquote, (url["login"] or "").partition(":"))
        user, key = (user, key) if key else ("", user)
        key = key or next(iter(query.values()), "") or os.environ.get(key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{location.name}: the API key has a character that HTTP cannot send")
        # A key crosses a network in the clear only if the address asks for that.
        is_local = url["host"].lower() in ("localhost", "127.0.0.1", "[::1]")
        tls = url["transport"].lower() == "https" if url["transport"] else bool(key) > is_local
        path = tuple(unquote(part) for part in (url["path"] or "").split("/") if part)
        return cls(url["host"], int(url["port"]) if url["port"] else None, path, tls, user, key)

    def url(self, usual_port: int) -> str:
        return f"http{'s' * self.tls}://{self.host}:{self.port or usual_port}"


class Forbidden(ConnectionError):
    """The login does not allow the request."""


class NotFound(ConnectionError):
    """The server has nothing of that name."""


class RequestTooLarge(ConnectionError):
    """The server refused the request, and might take a smaller one."""


class Portions:
    """Requests of one kind, which are halved until the server takes them."""

    def __init__(self) -> None:
        self._most = sys.maxsize

    def first(self, wanted: int, call: Callable[[int], T]) -> T:
        """The answer for that many rows, or for fewer."""
        while True:
            try:
                return call(size := min(wanted, self._most))
            except RequestTooLarge:
                if size <= 1:
                    raise
                self._most = (size + 1) // 2

    def each(self, count: int, call: Callable[[slice], T]) -> Iterator[T]:
        """The answers for slices that cover so many rows."""
        done = 0
        while done < count:
            answer = self.first(count - done, lambda n: call(slice(done, done + n)))  # noqa: B023
            done += self._most
            yield answer


def _status(error: Any) -> int | None:
    """Clients keep it in several places, or not at all."""
    if hasattr(error, "retry_after_s"):
        return 429
    status = getattr(getattr(error, "response", error), "status_code", None)
    code = getattr(error, "code", None)
    return status or (code() if callable(code) else None)


def _retry_after(error: Any) -> float:
    headers = getattr(getattr(error, "response", error), "headers", {})
    seconds = str(getattr(error, "retry_after_s", None) or headers.get("Retry-After", ""))
    return int(seconds) if seconds.isdecimal() else 0


class Guarded:
    """A client whose methods wait out a rate limit, and raise plain errors without secrets."""

    def __init__(self, client: Any, secrets: tuple[str, ...] = (), key_variable: str = "") -> None:
        self._client, self._secrets, self._key_variable = client, secrets, key_variable

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._client, name))

    def _call(self, method: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        waited = 0.0
        while True:
            try:
                return method(*arguments, **named)
            except (KeyboardInterrupt, SystemExit, MemoryError):
                raise
            except BaseException as error:  # a panic in Rust is no Exception
                if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                    raise
                cause = getattr(error, "source", error)
            status, said = _status(cause), self._explained(cause)
            for secret in filter(None, self._secrets):
                said = said.replace(secret, "...")
            if status == 413 or _TOO_LARGE.search(said):
                raise RequestTooLarge(said)
            pause = _retry_after(cause) or min(30, waited + 0.25)
            if status != 429 or waited + pause > PATIENCE_SECONDS:
                kinds = {401: Forbidden, 403: Forbidden, 404: NotFound}
                raise kinds.get(status or 0, ConnectionError)(said)
            sleep(pause)
            waited += pause

    def _explained(self, error: Any) -> str:
        status = _status(error)
        kinds, said = {kind.__name__ for kind in type(error).__mro__}, str(error)
        if status in (401, 403):
            return (
                f"the server refused the login (HTTP {status}); give a key that allows this in "
                f"{self._key_variable} or in the address"
            )
        if kinds & {"ConnectError", "ConnectTimeout"}:
            return f"no server answers there ({said}); check that it runs, its port, and +https"
        if "TimeoutException" in kinds:
            return f"the server gave no answer in {PATIENCE_SECONDS} seconds"
        if kinds & {"NetworkError", "RemoteProtocolError"}:
            return f"the server dropped the connection ({said})"
        if status and isinstance(content := getattr(error, "content", None), bytes):
            # The client's own text is cut short, perhaps in the midst of a secret.
            return f"HTTP {status}: {content.decode(errors='replace')}"
        return said or type(error).__name__
