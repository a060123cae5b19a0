"""All that changes while a job runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from vecconv.core.notes import Notes
from vecconv.core.progress import ByteProgress, byte_progress
from vecconv.core.report import ChangeCounts, Coverage
from vecconv.core.source import Allocator
from vecconv.core.staged import Staged

T = TypeVar("T")


class StartAgain(Exception):
    """Output was begun for a count or for columns that later rows did not keep to."""


@dataclass
class Context:
    notes: Notes = field(default_factory=lambda: Notes(""))
    workers: int = 1
    scratch: Path | None = None
    """The folder for large temporary files."""
    progress: ByteProgress | None = field(default_factory=byte_progress)
    may_start_again: bool = False
    """So the header and the first rows are trusted, which spares a pass over all the rows."""
    trusts_first_shard: bool = False
    """Small shards are opened once. If one's header is unlike the first, `StartAgain` is raised."""
    kept: Any = None
    """The `KeptConnections` of a run over many collections."""

    # What the readers are asked for. These may be set until the first batch is read.
    allocate: Allocator = np.empty
    wants_columns: bool = True
    preview: bool = False
    wanted_keys: Sequence[str] = ()
    wants_count: bool = False

    # What the run found.
    coverage: Coverage | None = None
    largest_error: float | None = None
    scale: float | None = None
    embedded: int | None = None
    kept_variance: float | None = None
    rows_before_append: int | None = None
    changes: ChangeCounts | None = None
    is_up_to_date: bool = False
    """The file that is to be synced would come out the same."""
    nonfinite_rows: int = 0
    """Those that were left out."""
    column_survey: Any = None
    """What the columns have held. One that is set beforehand counts too."""

    side_outputs: list[Staged] = field(default_factory=list)
    """They are committed once the job has succeeded."""
    _stack: ExitStack = field(default_factory=ExitStack)

    def enter(self, resource: AbstractContextManager[T]) -> T:
        """The resource, open until the run ends."""
        return self._stack.enter_context(resource)

    def adopt(self, part: "Context") -> None:
        """The resources of a part stay open until the run ends."""
        self.enter(part._stack.pop_all())

    def enter_outermost(self, guard: AbstractContextManager[object]) -> None:
        """It is left last, and so sees a failure in closing any resource."""
        earlier = self._stack.pop_all()
        self.enter(guard)
        self.enter(earlier)

    def for_part(self) -> Self:
        """The same requests, with resources that can be closed before the run ends."""
        return replace(self, side_outputs=[], _stack=ExitStack())

    def for_attempt(self, may_start_again: bool) -> Self:
        """A fresh start. Warnings that were given are not given again."""
        notes = self.notes.about(self.notes.name)
        return replace(self.for_part(), notes=notes, may_start_again=may_start_again)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind not in (None, GeneratorExit):  # to stop reading early is no failure
            self._stack.__exit__(kind, *details)
            return
        with self._stack:
            for output in self.side_outputs:
                output.commit()
