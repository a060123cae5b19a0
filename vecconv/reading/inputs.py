"""The files that one table is read from, and how."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from vecconv.core.batch import Schema
from vecconv.core.format import Container
from vecconv.core.location import Location, optional_input
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.streams.storage import Status

if TYPE_CHECKING:
    from vecconv.core.context import Context
    from vecconv.core.store import Store


@dataclass(frozen=True)
class Shard:
    location: Location
    relative: str
    """Its name within the folder that was given, with / on any system."""
    status: Status | None = None
    partition: Mapping[str, str | int | None] = field(default_factory=dict)
    """The columns that its folders' names give, as in `lang=en/`."""

    @property
    def name(self) -> str:
        return self.location.name

    @property
    def size(self) -> int | None:
        return self.status.size if self.status else None


@dataclass(frozen=True)
class InputHeader:
    """What a file says before its first row."""

    name: str
    format: Container | None
    schema: Schema
    estimated_rows: int | None = None

    @classmethod
    def of(cls, reading: Reading) -> Self:
        return cls(reading.name, reading.origin.format, reading.schema, reading.estimated_rows)


@dataclass(frozen=True)
class Assembly:
    """How other files complete the rows of a matrix."""

    files: tuple[Location, ...]
    options: ReadOptions = field(repr=False)
    """Those for the matrix."""
    complete: Callable[[Reading, "Inputs", "Context"], Reading] = field(repr=False)
    needs_columns: bool = False


@dataclass(frozen=True)
class Inputs:
    name: str
    files: tuple[Shard, ...]
    format_name: str | None
    options: ReadOptions = field(repr=False)
    are_shards: bool = False
    """If not, there is one file or model, or none for rows from memory."""
    folders: tuple[Location, ...] = ()
    """Those that were searched."""
    given: tuple[Location, ...] = ()
    """The folders, globs and files that the shards were found by."""
    joint: InputHeader | None = None
    """For a shard that is read alone: the first shard's header, with the schema of them all."""
    store: "Store | None" = None
    """Set if the one input is a database."""
    assembly: Assembly | None = None
    in_memory: Callable[[ReadOptions, "Context"], Reading] | None = None
    """Gives the rows, if they are in no file."""
    lack_side_files: bool = False
    """Their folders had none, just after the shards were listed."""

    @classmethod
    def of_file(cls, location: Location, format_name: str | None, options: ReadOptions) -> Self:
        return cls(location.name, (Shard(location, location.filename),), format_name, options)

    def only(self, shard: Shard) -> Self:
        return replace(
            self, name=shard.name, files=(shard,), are_shards=False, folders=(), given=()
        )

    def read_as(self, dtype: type[np.floating]) -> Self:
        """With the type that text is parsed to. Other values change type only by a step."""
        return replace(self, options=replace(self.options, dtype=np.dtype(dtype)))

    @property
    def locations(self) -> list[Location]:
        return [shard.location for shard in self.files]

    @property
    def keys_file(self) -> Location | None:
        return optional_input(self.options.keys_file)
