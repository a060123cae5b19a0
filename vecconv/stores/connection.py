"""Opening a database, and its client's errors as ours."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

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


class KeptConnections:
    """Databases that stay open from one collection to the next."""

    def __init__(self) -> None:
        self._idle: dict[tuple[Location, bool], tuple[Database, Notes]] = {}
        self.losses = 0
        """How often the `unpublished` commits were dropped, to undo a later write."""

    @property
    def unpublished(self) -> int:
        return sum(database.unpublished or 0 for database, _ in self._idle.values())

    @contextmanager
    def lent(
        self, store: Store, location: Location, notes: Notes, writes: bool
    ) -> Iterator[Database]:
        if not (lent := self._idle.pop(key := (location, writes), None)):
            lent = _connect(store, location, notes, location if writes else None), notes
            lent[0].unpublished = 0
        database, notes = lent
        had_commits = bool(database.unpublished)
        try:
            yield database
        finally:
            with suppress(Exception):  # if it is lost, the next collection connects anew
                if key not in self._idle and database.reuse():
                    self._idle[key] = lent
            is_kept = self._idle.get(key) is lent
            self.losses += had_commits and not (is_kept and database.unpublished)
            if not is_kept:
                with suppress(Exception):
                    database.close()
            notes.flush()

    def publish(self) -> None:
        """And close them all."""
        with closing(self):
            for (location, _), (database, _) in self._idle.items():
                with client_errors(location, "write"):
                    if database.unpublished:
                        database.publish()

    def close(self) -> None:
        while self._idle:
            with suppress(Exception):  # each commit has been made or lost by now
                self._idle.popitem()[1][0].close()


def _connect(store: Store, location: Location, notes: Notes, draft: Location | None) -> Database:
    with client_errors(location, "connect" if location.is_remote else f"open it as {store.name}"):
        return store.connect(draft or location, notes, draft is not None)


@contextmanager
def connected(
    store: Store,
    location: Location,
    notes: Notes,
    draft: Location | None = None,
    kept: KeptConnections | None = None,
) -> Iterator[Database]:
    """The database, for reading only. With a `draft`, that is opened instead, for writing."""
    if kept and draft in (None, location):
        with kept.lent(store, location, notes, draft is not None) as database:
            yield database
        return
    database = _connect(store, location, notes, draft)
    try:
        yield database
    except BaseException:
        with suppress(Exception):  # the first error is the cause
            database.close()
        raise
    with client_errors(location, "close"):
        database.close()
