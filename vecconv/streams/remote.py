"""URLs, through fsspec. Every failure is our error, and carries no credentials."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vecconv.core.errors import VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.urls import is_web, shown, without_secrets

_SILENCE_SECONDS = 120
_ABSENT = (401, 403, 404, 410)  # a store that hides its listing answers "forbidden"


class TransferError(VecconvError):
    """The store or the connection failed, which says nothing of the file's content."""


def file_system(url: str) -> tuple[Any, str]:
    """The file system, and the path within it."""
    fsspec = import_extra("fsspec", "remote", "a URL")
    # Other machines write to the same folders, so an old listing would mislead.
    options: dict[str, Any] = {"use_listings_cache": False}
    if is_web(url):
        aiohttp = import_extra("aiohttp", "remote", "a web address")
        silence = _SILENCE_SECONDS
        options["client_kwargs"] = {
            "timeout": aiohttp.ClientTimeout(total=None, sock_connect=silence, sock_read=silence),
            "trust_env": True,
            # Sizes and ranges must count the bytes as stored.
            "auto_decompress": False,
            "headers": {"Accept-Encoding": "identity"},
        }
    with remote_errors(url, "open"):
        system, path = fsspec.core.url_to_fs(url, **options)
    return system, path


@contextmanager
def remote_errors(url: str, action: str) -> Iterator[None]:
    try:
        yield
    except (VecconvError, MemoryError):
        raise
    except Exception as error:  # each protocol has error classes of its own
        reason = without_secrets(_reason(error), url)
        raise TransferError(f"{shown(url)}: cannot {action}: {reason}") from None


def _reason(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        # fsspec calls any web address that fails "not found".
        if error.__cause__ is None or "aiohttp" not in type(error.__cause__).__module__:
            return "no such file or folder"
        error = error.__cause__
    if getattr(error, "status", None):
        return f"the server answered {error.status} {getattr(error, 'message', '')}"  # type: ignore[attr-defined]
    return str(error) or type(error).__name__


def facts_of(url: str) -> dict[str, Any] | None:
    """What the store says of a file or folder. None if it is absent; a failure is an error."""
    system, path = file_system(url)
    with remote_errors(url, "read"):
        try:
            return dict(system.info(path))
        except (FileNotFoundError, PermissionError) as error:
            if is_web(url) and getattr(error.__cause__, "status", None) not in _ABSENT:
                raise
            return None


def upload(file: Path, url: str) -> None:
    """Readers see the old file or the whole new one."""
    system, path = file_system(url)
    with remote_errors(url, "write"):
        # Object stores show an upload only once it is complete.
        if system.async_impl or url.startswith("hf://"):
            system.put_file(str(file), path)
            return
        folder = path.rpartition("/")[0]
        temporary = f"{folder}/.vecconv-{os.urandom(8).hex()}.tmp"
        system.makedirs(folder, exist_ok=True)
        system.put_file(str(file), temporary)
        system.mv(temporary, path)
