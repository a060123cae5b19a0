"""Chroma's client, one layer below `Collection`, which builds the embedding function that a
collection names, and so may download a model and run its code.
"""

import base64
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.stores.support.documents.server import PATIENCE_SECONDS, Address, Guarded

_KEY_VARIABLE = "CHROMA_API_KEY"
_DEFAULT_PLACE = {"tenant": "default_tenant", "database": "default_database"}


@dataclass(frozen=True)
class Client:
    api: Guarded
    place: dict[str, str]
    """The tenant and the database."""
    close: Callable[[], None]

    def call(self, method: str, **arguments: Any) -> Any:
        return getattr(self.api, method)(**arguments, **self.place)


def _started(**settings: Any) -> tuple[Any, Any]:
    """The system and its API. No `.env` is read, as one can name classes to load."""
    config = import_extra("chromadb.config", "chroma", "Chroma")
    quiet = {"anonymized_telemetry": False, "chroma_otel_granularity": "none"}
    system = config.System(config.Settings(_env_file=None, **quiet, **settings))
    api = system.instance(import_extra("chromadb.api", "chroma", "Chroma").ServerAPI)
    Guarded(system).start()
    return system, api


def folder_client(path: Path) -> Client:
    # The Rust engine parses index_metadata.pickle as data. The older one, in Python, runs it.
    system, api = _started(
        chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
        is_persistent=True,
        persist_directory=str(path),
    )
    return Client(Guarded(api), _DEFAULT_PLACE, system.stop)


def server_client(location: Location, writes: bool) -> Client:
    address = Address.parse(location, _KEY_VARIABLE)
    if len(address.path) > 2:
        raise UsageError(f"{location.name}: expected /DATABASE or /TENANT/DATABASE after the port")
    headers = _login(address)
    system, api = _started(
        chroma_api_impl="chromadb.api.fastapi.FastAPI",
        chroma_server_host=address.url(443 if address.tls else 8000),
        chroma_server_http_port=address.port or 8000,
    )
    session = api._session
    session.headers.update(headers)
    session.timeout = PATIENCE_SECONDS  # it would wait for ever
    session.event_hooks["response"].append(_raise_for_status)
    sent = (session.headers.get(name, "") for name in ("authorization", "x-chroma-token"))
    secrets = (address.key, os.environ.get("CHROMA_CLIENT_AUTH_CREDENTIALS", ""))
    hidden = (*(text.rpartition(" ")[2] for text in sent), *secrets)
    guarded = Guarded(api, hidden, _KEY_VARIABLE)
    try:
        _check_version(Guarded(session, hidden, _KEY_VARIABLE), api._api_url, location, writes)
        place = _place(address, guarded.get_user_identity())
        guarded.get_database(place["database"], place["tenant"])
    except BaseException:
        session.close()
        raise

    def close() -> None:
        system.stop()
        session.close()

    return Client(guarded, place, close)


def _check_version(session: Guarded, url: str, location: Location, writes: bool) -> None:
    """The client speaks the API's second version. Servers before 1.0 fail on what it writes."""
    reply = session.get(f"{url}/version")
    if lacks_api := reply.status_code == 404:
        reply = session.get(f"{url.removesuffix('2')}1/version")
    if (old := re.fullmatch(r'"(0\.\d+\.\d+)"', reply.text)) and (writes or lacks_api):
        raise VecconvError(
            f"{location.name}: the server is Chroma {old[1]}, which is too old to "
            f"{'write to' if writes else 'read'}; use 1.0 or later"
            + ", or read its folder"
            * (not writes)
        )


def _login(address: Address) -> dict[str, str]:
    if address.user:
        pair = base64.b64encode(f"{address.user}:{address.key}".encode()).decode()
        return {"Authorization": f"Basic {pair}"}
    if address.key:
        return {"X-Chroma-Token": address.key, "Authorization": f"Bearer {address.key}"}
    return {}


def _raise_for_status(response: Any) -> None:
    """The client's own error would not have the status."""
    if response.status_code in (401, 403):
        response.raise_for_status()
    if response.status_code in (413, 429):
        response.read()
        raise _Refusal(response)


class _Refusal(Exception):
    def __init__(self, response: Any) -> None:
        super().__init__(f"HTTP {response.status_code}: {response.text}")
        self.response = response


def _place(address: Address, identity: Any) -> dict[str, str]:
    """By the address, else the client's variables, else the one that the key is for."""
    databases = identity.databases or []
    of_key = {"tenant": identity.tenant, "database": databases[0] if len(databases) == 1 else None}
    named = dict(zip(("database", "tenant"), reversed(address.path), strict=False))
    return {
        part: named.get(part)
        or os.environ.get(f"CHROMA_{part.upper()}")
        or (of_key[part] if of_key[part] not in (None, "", "*") else default)
        for part, default in _DEFAULT_PLACE.items()
    }
