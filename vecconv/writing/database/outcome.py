"""Telling the truth about a write that fails around its commit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.store import Transaction


class Outcome:
    def __init__(self, notes: Notes) -> None:
        self._notes, self._collection = notes, ""
        self.is_written: bool | None = False
        """None while a commit is under way, and afterwards if the database cannot tell."""
        self.is_draft = False
        """The commit went to a new database that has yet to take its name."""
        self.is_resumable = False
        """What has arrived stays, and the same command sends only the rest."""

    def commit(self, transaction: Transaction, collection: str) -> None:
        self._collection, self.is_written = collection, None
        try:
            transaction.commit()
        except BaseException as error:
            with suppress(Exception):
                self.is_written = transaction.has_committed()
            if not (self.is_written and isinstance(error, Exception)):
                raise
        self.is_written = True

    @contextmanager
    def excused(self) -> Iterator[None]:
        """An error of the database after the commit is no failure."""
        try:
            yield
        except VecconvError as error:
            if self.is_draft or not self.is_written:
                raise
            self._notes.repeat(f"{error}; {self._state()}")

    @contextmanager
    def told(self) -> Iterator[None]:
        """From the commit on, whatever ends the run says what became of the rows."""
        try:
            yield
        except VecconvError as error:
            if self._collection:
                raise type(error)(f"{error}; {self._state()}") from error.__cause__
            raise
        except BaseException as error:
            if self._collection:
                error.add_note(f"{self._notes.name}: {self._state()}")
            raise

    def _state(self) -> str:
        name = show(self._collection, 200)
        if self.is_draft or self.is_written is False:
            return "nothing was written"
        if self.is_written:
            return f"the rows were written to {name}"
        if self.is_resumable:
            return f"{name} has some of the changes; run the same command again to send the rest"
        return f"it is unknown whether the rows were written to {name}, so look at it first"
