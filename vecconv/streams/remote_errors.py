"""The failures of a transfer, and their words."""

from collections.abc import Iterator
from contextlib import contextmanager

from vecconv.core.errors import VecconvError
from vecconv.core.urls import shown, without_secrets


class TransferError(VecconvError):
    """The store or the connection failed, which says nothing of the file's content."""


class FileChanged(Exception):
    def __init__(self, evidence: str) -> None:
        super().__init__(f"the file changed while it was read ({evidence}); run it again")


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
