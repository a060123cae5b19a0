"""What a format gives `scanning.Scan`: where its chunks end, and the rows of each."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vecconv.cells.numbers import keeps_digits
from vecconv.core.batch import Array, Batch
from vecconv.core.options import ReadOptions

BAD, FATAL = "bad rows skipped", "fatal"
_WORTHWHILE_RUN = 8  # rows


class Extent(NamedTuple):
    """The part of some data that makes the next chunk."""

    end: int
    units: int
    """Lines or records, as messages count them."""
    rows: int
    """The most that `Chunk.block` needs room for."""
    found: Any = None
    """What the parser has learnt on the way, for `Chunk.found`."""


class Chunk(NamedTuple):
    data: memoryview
    block: Array
    """Room for its rows, which in `load` is a part of the final matrix."""
    first_unit: int
    offset: int | None
    """Its place in the file. None if the text was transcoded."""
    found: Any
    is_loading: bool
    units: int = 0


@dataclass
class Incidents:
    """Rows of one kind in a chunk. Only the first is described: there may be a million."""

    place: str
    detail: str
    rows_before: "array[int]" = field(default_factory=lambda: array("I"))


@dataclass
class Parsed:
    """The good rows of a chunk, and what happened to the others."""

    block: Array
    rows: int = 0
    keys: list[str] = field(default_factory=list)
    columns: dict[str, list[Any]] = field(default_factory=dict)
    found: list[Any] = field(default_factory=list)
    """What the parser keeps for `completed`."""
    ordinary: bool = True
    """The kernel has seen that every value is finite and below 2^53."""
    promised: int = 0
    incidents: dict[str, Incidents] = field(default_factory=dict)

    def note(self, what: str, place: Callable[[], str], detail: str = "") -> None:
        """`what` is BAD, FATAL, or the words of a warning, in the plural."""
        if what not in self.incidents:
            self.incidents[what] = Incidents(place(), detail)
        self.incidents[what].rows_before.append(self.rows)


class ChunkParser(ABC):
    """One file's syntax. Workers share it, so `parse` keeps no state."""

    prefix = b""
    suffix = b""
    least_bytes_per_value = 2
    options: ReadOptions

    @property
    def exact(self) -> bool:
        return keeps_digits(self.options)

    @abstractmethod
    def extent(self, data: memoryview, last: bool, first_unit: int) -> Extent:
        """The whole rows at the start of `data`. It is asked in file order, so it must be quick."""

    @abstractmethod
    def parse(self, chunk: Chunk) -> Parsed:
        """The chunk's rows, up to one at which reading cannot go on."""

    def completed(self, batch: Batch, parsed: Parsed, rows_before: int) -> Batch:
        """The batch with whatever depends on those before it. It is asked in row order."""
        return batch


def next_stretch(stretch: int, run_rows: int) -> int:
    """How many rows go by the full rules after a run: ever more, while the runs are short."""
    return 1 if run_rows >= _WORTHWHILE_RUN else max(1, 2 * stretch)
