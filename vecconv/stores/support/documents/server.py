"""An HTTP server's address and key, and its client's errors in plain words."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

from vecconv.core.errors import UsageError
from vecconv.core.location import Location

PATIENCE_SECONDS = 300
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


class Guarded:
    """A client whose methods raise errors that say what happened, and quote no secret."""

    def __init__(self, client: Any, secrets: tuple[str, ...] = (), key_variable: str = "") -> None:
        self._client, self._secrets, self._key_variable = client, secrets, key_variable

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._client, name)

        def call(*arguments: Any, **named: Any) -> Any:
            try:
                return method(*arguments, **named)
            except (KeyboardInterrupt, SystemExit, MemoryError):
                raise
            except BaseException as error:  # a panic in Rust is no Exception
                if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                    raise
                said = self._explained(getattr(error, "source", error))
            for secret in filter(None, self._secrets):
                said = said.replace(secret, "...")
            raise ConnectionError(said)

        return call

    def _explained(self, error: Any) -> str:
        status = getattr(getattr(error, "response", error), "status_code", None)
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
