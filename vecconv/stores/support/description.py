"""What a collection's own types cannot say. It is kept as JSON, in a comment or the like."""

import base64
import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import nulls, values_of
from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.roles.fields import Declared
from vecconv.stores.support.encoded_cells import decoded, encoded, is_plain_text

JSON = "json"


@dataclass(frozen=True)
class Description:
    key: str | None = None
    """'' for a table without keys."""
    vector: str | None = None
    metric: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    encoded: Mapping[str, str] = field(default_factory=dict)
    """The columns that are stored as text, each with `JSON` or its Arrow type in base64."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Stored names of columns, each with the one that the database would not take."""

    @classmethod
    def of(
        cls, schema: Schema, holds: Callable[[Any], bool], notes: Notes, has_json: bool = True
    ) -> Self:
        """For a new collection. `holds` is asked of each column's Arrow type, or of None."""
        kinds = {name: schema.column_types.get(name) for name in schema.columns}
        packed = {name: _packed(kind) for name, kind in kinds.items() if not holds(kind)}
        if lacking := [name for name in packed if kinds[name] is not None or not has_json]:
            notes.warn(
                f"the database has no type for the columns {listed(lacking)}, so they are stored "
                "as text or JSON; vecconv restores them on reading"
            )
        metadata = dict(schema.metadata)
        return cls(schema.key_name or "", schema.vector_name, schema.metric, metadata, packed)

    @classmethod
    def parse(cls, text: str | bytes | None) -> Self:
        """An empty one for any text that is not ours."""
        try:
            found = json.loads(text or "")["vecconv"]
            names = [found[name] for name in ("key", "vector", "metric")]
            metadata, packed = dict(found["metadata"]), dict(found["encoded"])
            renamed = dict(found["renamed"])
        except (ValueError, KeyError, TypeError, RecursionError):
            return cls()
        texts = (*filter(None, names), *metadata.values(), *packed.values(), *renamed.values())
        if not all(isinstance(text, str) for text in texts):
            return cls()
        return cls(names[0], names[1], names[2], metadata, packed, renamed)

    @property
    def text(self) -> str:
        return json.dumps({"vecconv": asdict(self)})

    def with_catalog(self, key: str | None, json_columns: Collection[str]) -> Self:
        """With what the database itself says: its primary key, and which columns hold JSON."""
        packed = {**dict.fromkeys(json_columns, JSON), **self.encoded}
        return replace(self, key=key if self.key is None else self.key, encoded=packed)

    def refilled(self, schema: Schema, notes: Notes) -> Self:
        """For a refill with such rows. A collection without a description gets none."""
        if self.vector is None:
            if names := list(schema.description.metadata):
                notes.warn(f"only vecconv's own tables record metadata; dropped {listed(names)}")
            return self
        return replace(self, metric=schema.metric, metadata=dict(schema.metadata))

    def declared(
        self, names: Collection[str], typed: Sequence[str] = (), writes: bool = False
    ) -> dict[str, Declared]:
        """The roles of these columns. Those that are `typed` have a type that only vectors have.

        Reading keeps the others of them as columns, but a write must not guess which it fills.
        """
        vectors = [self.vector] if self.vector in names else typed
        roles: dict[str, Declared] = dict.fromkeys(vectors, "vector")
        if writes and len(roles) > 1:
            roles = {}
        return roles | ({self.key: "key"} if self.key and self.key in names else {})

    def for_keys(self, options: ReadOptions) -> ReadOptions:
        """No column becomes the keys of rows that were written without any."""
        return replace(options, key="") if options.key is None and self.key == "" else options

    @cached_property
    def kinds(self) -> dict[str, Any]:
        return {name: _unpacked(text) for name, text in self.encoded.items()}

    @property
    def json_columns(self) -> list[str]:
        """Those of the encoded columns whose text is JSON."""
        return [
            name for name, kind in self.kinds.items() if kind is None or not is_plain_text(kind)
        ]

    def stored_schema(self, schema: Schema) -> Schema:
        texts = {name: pyarrow().string() for name in self.encoded if name in schema.columns}
        return replace(schema, column_types={**schema.column_types, **texts})

    def stored_batch(self, batch: Batch, notes: Notes) -> Batch:
        texts = {
            name: encoded(batch.columns[name], kind, notes)
            for name, kind in self.kinds.items()
            if name in batch.columns
        }
        return replace(batch, columns={**batch.columns, **texts})

    def restored(self, reading: Reading, notes: Notes) -> Reading:
        """The stored rows as they were given."""
        schema = reading.schema
        kinds = {name: kind for name, kind in self.kinds.items() if name in schema.columns}

        def batches() -> Iterator[Batch]:
            for batch in reading.batches:
                own = {
                    n: _restore(batch, n, k, notes) for n, k in kinds.items() if n in batch.columns
                }
                yield replace(batch, columns={**batch.columns, **own})

        types = {**schema.column_types, **kinds}
        return reading.with_batches(
            batches(),
            column_types={name: kind for name, kind in types.items() if kind is not None},
            metadata={**schema.metadata, **self.metadata},
            metric=schema.metric or self.metric,
        )


def warn_of_types(given: Schema, stored: Mapping[str, Any], notes: Notes) -> None:
    """Of each column that will be read back in another Arrow type, but with the same values."""
    for name, own in given.column_types.items():
        if name in stored and str(own) != "null" and _outline(own) != _outline(stored[name]):
            notes.warn(f"the database has no {own}, so the column {show(name)} is {stored[name]}")


def _outline(kind: Any) -> Any:
    """The type, less how Arrow lays it out in memory."""
    if pyarrow().types.is_dictionary(kind):
        return _outline(kind.value_type)
    name = str(kind).partition("<" if kind.num_fields else "\0")[0]
    name = name.removeprefix("large_").removesuffix("_view").replace("Etc/UTC", "UTC")
    return name, [_outline(kind.field(number).type) for number in range(kind.num_fields)]


def _restore(batch: Batch, name: str, kind: Any, notes: Notes) -> Any:
    texts = values_of(batch.columns[name])
    try:
        return decoded(texts, kind) if any(texts) or "" in texts else nulls(len(texts), kind)
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise notes.error(
            f"the column {show(name)} should hold {kind or 'JSON'} as text, but has something else "
            f"({show(str(error), 200)}); leave it out with --keep"
        ) from None


def _packed(kind: Any) -> str:
    if kind is None:
        return JSON
    return base64.b64encode(pyarrow().schema([("", kind)]).serialize()).decode()


def _unpacked(text: str) -> Any:
    if text == JSON:
        return None
    return pyarrow("ipc").read_schema(pyarrow().py_buffer(base64.b64decode(text))).field(0).type
