"""What a database declares and does. See docs/contributing.md.

Whatever a client raises is turned into an error without secrets by the caller of these methods.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.description import VectorColumn, VectorKind
from vecconv.core.format import Container
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.staged import Staged

Mode = Literal["create", "replace", "refill", "append", "merge"]
"""To replace is to drop the collection and create it. To refill is to change only its rows.
To merge is to append, but by `Transaction.merge`."""


@dataclass(frozen=True)
class Changes:
    """What differs between a collection and its source. Each of the batches is read once."""

    added: Iterable[Batch]
    changed: Iterable[Batch]
    """Each key has one row there. Its columns and vectors that the schema lacks must stay."""
    deleted: list[str]
    is_whole: bool
    """With these, the collection has all the source's rows and no others."""


@dataclass(frozen=True)
class Attachments:
    """What a collection has beyond its rows and what we would create."""

    names: tuple[str, ...] = ()
    """All that dropping it would take or break, each as in "the index 'docs_hnsw'"."""
    drop_command: str = ""
    """The statement or the client's call by which its owner can drop it."""
    is_ours: bool = True
    """We created it, so its types came from the rows and not from an application."""
    generated_columns: tuple[str, ...] = ()
    """The database computes these, so rows that lack them still fit."""


class Transaction(Staged):
    """Rows on their way into a collection, which shows none of them before `commit`."""

    @abstractmethod
    def write(self, batches: Iterable[Batch]) -> None:
        """Called once. The keys are distinct, and the rows meet the store's declared facts."""

    def merge(self, changes: Changes) -> None:
        """In place of `write`, if the store `merges`. Every batch has all the schema's columns.

        Without transactions, `commit` sends them, deletes last, and undoes nothing if it fails.
        """
        raise NotImplementedError

    @abstractmethod
    def read_back(self, source: Source, options: ReadOptions) -> Reading:
        """The rows that were written, in any order. Older ones may be among them if keyed."""

    def has_committed(self) -> bool | None:
        """After `commit` failed or was interrupted: ask the database. None if it cannot tell."""
        return None

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # as when the connection is lost, which is the cause
            self.discard()


class Database(ABC):
    """An open connection."""

    default_collection = "embeddings"
    """What is written without `--collection-name`."""
    own_collection: str | None = None
    """The one that the location itself names."""
    unpublished: int | None = None
    """Once set to 0, commits may wait for `publish`. It counts them, and falls if they go."""

    @abstractmethod
    def collections(self) -> list[str]:
        """The names of those that hold vectors."""

    def tables(self) -> list[str]:
        """Their names, with vectors or without."""
        return self.collections()

    def find(self, name: str) -> str | None:
        """The database's own spelling of the name, if anything has it, with vectors or without."""
        return name if name in self.collections() else None

    def lock(self, collection: str) -> None:
        """Keep our other writers from this name until `close`, or fail if one is at work.

        It is called before the collection is looked at, so that what is seen then stays true.
        """
        return

    def attachments(self, collection: str) -> Attachments:
        """A database that gives any, or says that the collection is not ours, must refill."""
        return Attachments()

    @abstractmethod
    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        """Its rows, a page at a time. `source` has no bytes, only the notes and the requests."""

    @abstractmethod
    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        """A write of rows whose schema names the keys, the vectors and the metric.

        If the collection stays, it is the one that `read` gave, less the columns that rows lack.
        A store that takes late columns is refilled with the rows' own columns and types.
        """

    def reuse(self) -> bool:
        """Let go of one collection's locks and transaction. If False, the next connects anew."""
        return False

    def publish(self) -> None:
        """Make the commits take effect that are `unpublished`."""
        return

    @abstractmethod
    def close(self) -> None: ...


class Store(Container):
    """A kind of database. It states what it holds as a format does, and gives `connect`."""

    holds_nonfinite = False  # no search can rank such a row
    schemes: tuple[str, ...] = ()
    """Of its servers' addresses, as in `postgresql://`."""
    is_embedded: bool = True
    """It can be a local file or folder."""
    side_files: tuple[str, ...] = ()
    """How the names end of the logs that it keeps beside its file."""
    metrics: tuple[str, ...] = ("cosine", "dot", "l2")
    vector_kinds: tuple[VectorKind, ...] = ()
    """The further vectors that it keeps as vectors. Others are columns like any."""
    sparse_limits: tuple[int, int] | None = None
    """The width and the most values, if its sparse vectors have a width, and so keep no zeros.

    A column that is beyond them comes without a `dim`, and is to be stored as any struct is.
    """
    shortest_name: int = 1
    longest_name: int = 255
    """Of a collection, in bytes."""
    odd_in_names: str = r"[^A-Za-z0-9_]|^(?=\d)"
    """Matches each place in a collection's name that needs a _ instead."""
    prefers_unnamed_vector: bool = False
    """Its queries must name a vector that has a name, so only its own collections pass one on."""
    holds_json: bool = False
    """With `needs_column_types`: nested and mixed columns from JSON still come without a type."""
    restores_mixed: bool = False
    """The same for mixed columns alone, which would otherwise come as text."""
    merges: bool = False
    """It has the mode "merge", which --sync and --duplicates update need."""
    keys: Literal["required", "optional", "none"] = "optional"
    holds_columns = True
    holds_metadata = True
    appendable = writable = True
    options = frozenset({"key", "vector", "key_name", "vector_name", "bytes_as"})
    """Beside `collection`, `collection_name` and `metric`, which every store takes."""

    @property
    def all_options(self) -> frozenset[str]:
        return self.options | {"collection", "collection_name", "metric"}

    @property
    def usual_metrics(self) -> list[str]:
        """Those that --metric can give it."""
        return [metric for metric in self.metrics if metric in Store.metrics]

    def own_vectors(self, schema: Schema) -> dict[str, VectorColumn]:
        """Those of the rows' further vectors that are of its `vector_kinds`."""
        return {
            n: its for n, its in schema.carried_vectors.items() if its.kind in self.vector_kinds
        }

    def held_name(self, name: str) -> str:
        """The nearest that a collection can have."""
        name = re.sub(self.odd_in_names, "_", name).ljust(self.shortest_name, "0")
        return name.encode()[: self.longest_name].decode(errors="ignore")

    def names_taken_by(self, name: str) -> list[str]:
        """Two collections clash if they share one of these."""
        return [name]

    def recognises(self, path: Path, head: bytes) -> bool:
        """Whether this is such a database. `head` is how a file starts, and empty for a folder."""
        return False

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        """The open database. Unless it `writes`, no byte may change. If so, a path may be new."""
        raise NotImplementedError

    def has_transactions(self, location: Location) -> bool:
        """If not, a sync that fails keeps what has arrived, and the next one goes on from there."""
        return True

    def other_spellings(self, key: str) -> tuple[str, ...]:
        """The keys that the database takes for this one, whatever the collection."""
        return ()

    @property
    def has_other_spellings(self) -> bool:
        return type(self).other_spellings is not Store.other_spellings

    def in_stored_spelling(self, batch: Batch, stored: Collection[str]) -> Batch:
        """Or a row would be added a second time, or deleted and added without its other columns."""
        has, others = stored.__contains__, self.other_spellings
        keys = [k if has(k) else next(filter(has, others(k)), k) for k in batch.keys or ()]
        return replace(batch, keys=keys)

    def stored_vectors(self, vectors: Array, metric: str) -> Array:
        """What the database makes of these vectors, if it alters them, as by normalising."""
        return vectors

    def tolerance(self, metric: str, location: Location) -> float:
        """How far a value may then still be off, as a share of the largest in its row."""
        return 0.0
