"""Opening a database, and its client's errors as ours."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vecconv.core.context import StartAgain
from vecconv.core.errors import VecconvError
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database, Store

_LONGEST_MESSAGE = 600


@contextmanager
def client_errors(location: Location, action: str) -> Iterator[None]:
    """Clients raise many kinds, and may quote an address with its password."""
    try:
        yield
    except (VecconvError, StartAgain, MemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # which DuckDB turns into an error
            raise error.__cause__ from None
        said = " ".join(str(error).split()) or type(error).__name__
        said = location.hide_secrets(said)[:_LONGEST_MESSAGE]
        cause = None if location.is_remote else error
        raise VecconvError(f"{location.name}: cannot {action}: {said}") from cause


@contextmanager
def connected(
    store: Store, location: Location, notes: Notes, draft: Location | None = None
) -> Iterator[Database]:
    """The database, for reading only. With a `draft`, that is opened instead, for writing."""
    with client_errors(location, "connect" if location.is_remote else f"open it as {store.name}"):
        database = store.connect(draft or location, notes, draft is not None)
    try:
        yield database
    except BaseException:
        with suppress(Exception):  # the first error is the cause
            database.close()
        raise
    with client_errors(location, "close"):
        database.close()
