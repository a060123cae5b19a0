"""A collection's description. It is kept as JSON, in a comment or the like."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from vecconv.core.arrow_values import pyarrow
from vecconv.core.batch import Batch, Schema
from vecconv.core.column import nulls, values_of
from vecconv.core.description import Description, deserialized_type, serialized_type, texts_by_name
from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.formats.support.encoded_cells import decoded, encoded, is_plain_text
from vecconv.roles.fields import Declared

JSON = "json"
_OF_ROWS = ("metric", "metadata", "scale", "bits", "framework", "further_vectors")
"""The items that come with the rows, where the others belong to the collection."""


@dataclass(frozen=True)
class StoredDescription(Description):
    """A description, less what the database states itself, and with how we encoded the columns."""

    _: KW_ONLY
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
        packed = {
            name: JSON if kind is None else serialized_type(kind)
            for name, kind in kinds.items()
            if not holds(kind)
        }
        if lacking := [name for name in packed if kinds[name] is not None or not has_json]:
            notes.remark(
                f"the database has no type for the columns {listed(lacking)}, so they are stored "
                "as text or JSON; vecconv restores them on reading"
            )
        own = cls(**schema.description.items, encoded=packed)
        return replace(
            own, dim=None, dtype=None, integer_keys=None, collection_name=None, column_types={}
        )

    @classmethod
    def parse(cls, text: str | bytes | None) -> Self:
        """An empty one for any text that is not ours."""
        try:
            described = cls.from_json(found := json.loads(text or "")["vecconv"])
            own = {name: texts_by_name(found.get(name, {})) for name in ("encoded", "renamed")}
        except (ValueError, KeyError, TypeError, RecursionError):
            return cls()
        if described.key_name == "":  # as rows without keys were described before version 1
            described = replace(described, key_name=None, has_keys=False)
        return replace(described, encoded=own["encoded"], renamed=own["renamed"])

    @property
    def text(self) -> str:
        own = {"encoded": self.encoded, "renamed": self.renamed}
        return json.dumps({"vecconv": self.to_json() | {n: v for n, v in own.items() if v}})

    @property
    def is_ours(self) -> bool:
        """We wrote it. If not, it has only what the catalog says."""
        return self.vector_name is not None

    def without_settings(self, store: str) -> Self:
        return replace(self, settings={n: its for n, its in self.settings.items() if n != store})

    def with_catalog(self, key: str | None, json_columns: Collection[str]) -> Self:
        """With what the database itself says: its primary key, and which columns hold JSON."""
        packed = {**dict.fromkeys(json_columns, JSON), **self.encoded}
        key = None if self.has_keys is False else self.key_name or key
        return replace(self, key_name=key, encoded=packed)

    def refilled(self, schema: Schema, notes: Notes) -> Self:
        """For a refill with such rows. A collection without a description gets none."""
        new = schema.description
        if not self.is_ours:
            if names := list(new.metadata):
                what = f"only vecconv's own tables record metadata, so {listed(names)} is lost"
                notes.lose(what, flag="--drop-meta")
            return self
        return replace(self, **{name: getattr(new, name) for name in ("text_name", *_OF_ROWS)})

    def declared(
        self, names: Collection[str], typed: Sequence[str] = (), writes: bool = False
    ) -> dict[str, Declared]:
        """The roles of these columns. Those that are `typed` have a type that only vectors have.

        Reading keeps the others of them as columns, but a write must not guess which it fills.
        """
        vectors = [self.vector_name] if self.vector_name and self.vector_name in names else typed
        roles: dict[str, Declared] = dict.fromkeys(vectors, "vector")
        if writes and len(roles) > 1:
            roles = {}
        own: dict[str | None, Declared] = {self.text_name: "text", self.key_name: "key"}
        return roles | {name: role for name, role in own.items() if name and name in names}

    def completing(self, options: ReadOptions) -> ReadOptions:
        """No column becomes the keys or the text of rows that were written as having none."""
        key = "" if options.key is None and self.has_keys is False else options.key
        text = "" if options.text is None and self.text_name == "" else options.text
        return replace(options, key=key, text=text)

    def added_to(self, schema: Schema) -> Schema:
        """The schema with what only we recorded. The database's own metric comes first."""
        own = self.with_matrix(schema.vector_name)
        stated = {name: item for name in _OF_ROWS if (item := getattr(own, name))}
        stated["metadata"] = {**schema.metadata, **own.metadata}
        stated["metric"] = schema.metric or own.metric
        further = stated["further_vectors"] = dict(own.further_vectors)
        for name, found in schema.further_vectors.items():
            further[name] = found.completed_by(further.get(name))
        stated["settings"] = {**self.settings, **schema.settings}
        stated["text_name"] = schema.text_name or ("" if self.text_name == "" else None)
        return replace(schema, **stated)

    @cached_property
    def kinds(self) -> dict[str, Any]:
        return {n: None if t == JSON else deserialized_type(t) for n, t in self.encoded.items()}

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
        types = {name: kind for name, kind in types.items() if kind is not None}
        schema = replace(self.added_to(schema), column_types=types)
        return replace(reading, schema=schema, batches=batches())


def warn_of_types(given: Schema, stored: Mapping[str, Any], notes: Notes) -> None:
    """Of each column that will be read back in another Arrow type, but with the same values."""
    for name, own in given.column_types.items():
        if name in stored and str(own) != "null" and _outline(own) != _outline(stored[name]):
            notes.remark(f"the database has no {own}, so the column {show(name)} is {stored[name]}")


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
