"""What a framework declares and does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.column import ArrowColumn, to_arrow
from vecconv.core.errors import listed
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database, Mode, Store, Transaction
from vecconv.frameworks import clients
from vecconv.frameworks.documents import (
    Documents,
    FieldChange,
    beside_text,
    fields_of,
    flattened,
    texts_of,
)


@dataclass(frozen=True)
class Destination:
    location: Location
    collection: str
    """As the application calls it."""
    old: Schema | None
    """Of the collection that is there."""
    appends: bool
    notes: Notes
    typed: Callable[[Reading], Reading]
    """Gives the same rows with every column listed, and in an Arrow type."""


class Layout(ABC):
    """How one class of a framework keeps its documents in one store."""

    metric: str | None = None
    """What the class searches by unless it is told. None if it asks the store."""
    default_collection: str | None = None
    text: str = "page_content"
    key_name: str = KEY_NAME
    vector_name: str | None = VECTOR_NAME
    """None if the class can be told any."""
    names_its_key: bool = False
    """In a store that keeps its ids apart from the columns, they still get `key_name`."""
    states_types: bool = False
    """If set, a column that `stored` gives no type is JSON, whatever its cells are."""
    hides_text: bool = False
    """The text has no field of its own. See `Framework.with_texts`."""
    is_flat: bool = False
    """Plain columns are this layout too, so it may be appended to a collection with no mark."""

    @abstractmethod
    def shows(self, schema: Schema, collection: str) -> bool:
        """Whether a collection has marks of it. The name is the one that the database gave."""

    def has_columns_of(self, schema: Schema) -> bool:
        """Whether these rows of its framework are so laid out already, and need not be decoded."""
        return False

    def stored_name(self, collection: str) -> str:
        """What the database calls the collection that the application calls so."""
        return collection

    def application_name(self, stored: str) -> str:
        return stored

    def text_name(self, schema: Schema) -> str | None:
        """The column with the texts, in a collection that shows it."""
        return "" if self.hides_text else schema.text_name

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        """`rows` with these batches, and their columns, text and types. It comes with none.

        As it stands, each field of the metadata is a column beside the text."""
        text = (to.appends and to.old and to.old.text_name) or self.text
        batches = (beside_text(text, some, to.notes) for some in documents)
        return rows.with_batches(batches, columns=(text,), text_name=text, late_columns=True)

    @abstractmethod
    def open_with(self, schema: Schema, to: Destination) -> list[str]:
        """Lines of Python that make `store` of what was written. The model is `embeddings`."""


class NestedLayout(Layout):
    """A text, and beside it the metadata as one object."""

    metadata, states_types = "metadata", True

    def text_name(self, schema: Schema) -> str | None:
        return self.text if self.text in schema.columns else schema.text_name

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        text, metadata = self.text, self.metadata
        batches = (one.with_columns({text: one.texts, metadata: one.metadata}) for one in documents)
        return rows.with_batches(batches, columns=(text, metadata), text_name=text)


class StructLayout(NestedLayout):
    """The metadata is a struct, as in LanceDB."""

    metric, vector_name, text = "l2", "vector", "text"

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        """Each field gets its type alone, so that one of mixed values leaves the others theirs."""
        pa, text, prefix = pyarrow(), self.text, f"{self.metadata}."
        old = to.old.column_types.get(self.metadata) if to.old and to.appends else None
        known = [prefix + field.name for field in old] if old and old.num_fields else []

        def apart() -> Iterator[Batch]:
            for some in documents:
                fields = {prefix + name: cells for name, cells in flattened(some.metadata).items()}
                yield some.with_columns({text: some.texts, **fields})

        typed = to.typed(rows.with_batches(apart(), columns=(text, *known), late_columns=True))
        kinds = {name: typed.schema.column_types[name] for name in typed.schema.columns[1:]}
        fields = [(name.removeprefix(prefix), kind) for name, kind in kinds.items()]
        if known and (new := fields[len(known) :]):
            raise to.notes.error(
                f"cannot append the metadata {listed(name for name, _ in new)}, which the table "
                "has no field for; leave it out with --keep"
            )
        # A struct needs a field, and this is the one that LangChain gives such rows.
        struct = pa.struct(fields or [(self.key_name, pa.string())])

        def together(batch: Batch) -> Batch:
            arrays = [to_arrow(batch.columns[name], kind) for name, kind in kinds.items()]
            arrays = arrays or [pa.array(batch.keys, pa.string())]
            cells = ArrowColumn(pa.StructArray.from_arrays(arrays, fields=list(struct)))
            texts = ArrowColumn(to_arrow(batch.columns[text], pa.string()))
            return replace(batch, columns={text: texts, self.metadata: cells})

        types = {text: pa.string(), self.metadata: struct}
        batches = map(together, typed.batches)
        return typed.with_batches(batches, columns=tuple(types), column_types=types, text_name=text)


class MilvusLayout(Layout):
    """A field `text`, and beside it one for each of the metadata."""

    text, names_its_key = "text", True

    def text_name(self, schema: Schema) -> str | None:
        return self.text

    def stored(self, rows: Reading, documents: Iterable[Documents], to: Destination) -> Reading:
        clients.milvus_connection(to.location)  # which refuses a name that the class cannot open
        text = self.text
        batches = (beside_text(text, some, to.notes) for some in documents)
        return rows.with_batches(batches, columns=(text,), text_name=text, late_columns=True)


class FolderLayout(NestedLayout):
    """A file of vectors, and beside it one of the documents that `stored` gives."""

    filename: str
    """Of the vectors, in a folder that the user names."""

    @abstractmethod
    def documents_file(self, vectors: Location) -> Location: ...

    @abstractmethod
    def write(
        self, batches: Iterable[Batch], about: Mapping[str, str], stream: BinaryIO
    ) -> Iterator[Batch]:
        """Passes the batches on. `about` is the metadata of the table, such as its model."""

    @abstractmethod
    def read_back(self, source: Source) -> Iterator[tuple[object, ...]]:
        """Each row's id and cells, in order."""


class ExtendedDatabase(Database):
    """Passes every call on to the store's own. Subclass it for `Framework.extended`."""

    def __init__(self, inner: Database, notes: Notes) -> None:
        self.inner, self.notes = inner, notes

    @property
    def base(self) -> Any:
        """The store's own, under any other framework's."""
        return self.inner.base if isinstance(self.inner, ExtendedDatabase) else self.inner

    def collections(self) -> list[str]:
        return self.inner.collections()

    def find(self, name: str) -> str | None:
        return self.inner.find(name)

    def lock(self, collection: str) -> None:
        self.inner.lock(collection)

    def attachments(self, collection: str) -> Attachments:
        return self.inner.attachments(collection)

    def read(self, collection: str, source: Source, options: ReadOptions) -> Reading:
        return self.inner.read(collection, source, options)

    def begin(self, collection: str, schema: Schema, mode: Mode) -> Transaction:
        return self.inner.begin(collection, schema, mode)

    def close(self) -> None:
        self.inner.close()


class Framework:
    """As it stands, this reads plain columns: a text, and the rest as metadata."""

    name: str = ""
    title: str = ""
    layouts: Mapping[str, tuple[Layout, ...]] = {}
    """By the store's or the format's name. A new collection gets the first."""
    objects: tuple[str, ...] = ("metadata",)
    """The names of a column that holds each row's metadata as one object."""
    own_field: str | None = None
    """A column, or a field of such an object, that only it writes."""
    extras: str = ""
    """What `Documents.extras` hold, for the summary of a move that leaves them behind."""

    def extended(self, database: Database, store: Store, notes: Notes) -> Database:
        """The database with the collections that only this framework knows of."""
        return database

    def documents(self, batch: Batch, schema: Schema, notes: Notes) -> Documents:
        """By the columns alone, as the rows of any of its layouts may come by way of a file."""
        text = schema.text_name or ""
        metadata = fields_of(batch, text, self.objects, notes)
        return Documents(batch, texts_of(batch, text, notes), metadata)

    def with_texts(self, reading: Reading) -> Reading:
        """With a column for texts that are only inside another."""
        return reading

    def with_copies_changed(self, batch: Batch, change: FieldChange) -> Batch:
        """Where it keeps a second copy of each field, that must follow --keep and --rename."""
        return batch
