"""One change to a table on its way."""

from abc import ABC, abstractmethod

from vecconv.core.batch import Schema
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.reading import Reading


class Step(ABC):
    """A step keeps no state and can be pickled, so a job may start again, or run on a worker."""

    flag = ""
    needs_whole_table: str | None = None
    """Why it cannot run on each shard alone, if so."""
    decides_width = False
    """Only `apply` tells it, so the later steps cannot be checked before."""

    def reads(self) -> list[Location]:
        return []

    def writes(self) -> list[Location]:
        return []

    def check_files(self) -> None:
        """Refuses its own files before the input is opened."""
        return

    def check(self, schema: Schema, name: str) -> Schema:
        """The schema for the next step's check. Refuses the table before any row is read."""
        return schema

    def finish(self) -> None:
        """The whole job has succeeded."""
        return

    @abstractmethod
    def apply(self, reading: Reading, context: Context) -> Reading:
        """The changed table. Only a step that needs the whole table reads any of it now."""
