"""URLs, through fsspec. Every failure is our error, and carries no credentials."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vecconv.core.errors import VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.urls import is_web, shown, without_secrets

_ABSENT = (401, 403, 404, 410)  # a store that hides its listing answers "forbidden"


class TransferError(VecconvError):
    """The store or the connection failed, which says nothing of the file's content."""


class FileChanged(Exception):
    def __init__(self, evidence: str) -> None:
        super().__init__(f"the file changed while it was read ({evidence}); run it again")


def file_system(url: str) -> tuple[Any, str]:
    """The file system, and the path within it."""
    fsspec = import_extra("fsspec", "remote", "a URL")
    if is_web(url):
        import_extra("aiohttp", "remote", "a web address")
        from vecconv.streams.web import web_system

        return web_system(), url
    with remote_errors(url, "open"):
        # Other machines write to the same folders, so an old listing would mislead.
        system, path = fsspec.core.url_to_fs(url, use_listings_cache=False)
    return system, path


@contextmanager
def remote_errors(url: str, action: str) -> Iterator[None]:
    try:
        yield
    except (VecconvError, MemoryError):
        raise
    except Exception as error:  # each protocol has error classes of its own
        reason = without_secrets(reason_of(error), url)
        raise TransferError(f"{shown(url)}: cannot {action}: {reason}") from None


def reason_of(error: BaseException) -> str:
    """The failure in words, which may still hold credentials."""
    if isinstance(error, FileNotFoundError):
        # fsspec calls any web address that fails "not found".
        if error.__cause__ is None or "aiohttp" not in type(error.__cause__).__module__:
            return "no such file or folder"
        error = error.__cause__
    if getattr(error, "status", None):
        return f"the server answered {error.status} {getattr(error, 'message', '')}"  # type: ignore[attr-defined]
    if type(error).__name__ == "TooManyRedirects":
        return "the server redirects without end"
    if type(error).__name__ == "ClientPayloadError":
        return "the connection broke before the reply's end"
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
