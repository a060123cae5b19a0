"""Keys, their vectors and other columns, as `load` and `open` return them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vecconv.api.public import public
from vecconv.api.queries import searched_by
from vecconv.api.searched_matrix import SearchedMatrix
from vecconv.api.searching import checked, closest, cosine
from vecconv.core.batch import Array, Schema, in_batches
from vecconv.core.description import BIT_METRICS
from vecconv.core.errors import MissingKeyError, VecconvError, listed, show
from vecconv.core.format import Container
from vecconv.core.location import PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.packed_keys import PackedKeys
from vecconv.core.wording import speaks_flags
from vecconv.numeric.dtypes import cast
from vecconv.numeric.search import Neighbours
from vecconv.reading.collect import Contents

_MOST_SCANS = 4
"""Look-ups that go through the keys, before it pays to index them."""


class _Keys(list[str]):
    """`dict(table)` takes anything that has `keys` for a mapping, and calls that."""

    def __call__(self) -> "_Keys":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class Table:
    """Rows with `.vectors`, `.keys` and `.columns`. `table[key]` is a key's vector."""

    _scans = 0

    def __init__(self, name: str, contents: Contents, format: Container | None = None) -> None:
        self._name, self._schema, self._format = name, contents.schema, format
        self._matrix, self._find_on_disk = SearchedMatrix(contents.vectors), contents.find
        self._compose, self._keys_as_read = contents.compose, contents.keys
        self.columns = contents.columns
        """The other columns by name, each a sequence with a value for each row."""

    @cached_property
    def keys(self) -> Sequence[str] | None:
        return self._own_keys

    @cached_property
    def _own_keys(self) -> Sequence[str] | None:
        """A list, unless they are on disk. Those that were loaded as bytes become strings here."""
        if type(keys := self._keys_as_read) in (list, PackedKeys):
            # Threads that ask at once must all get the same list.
            self._keys_as_read = vars(self).setdefault("_own_keys", _Keys(keys or ()))
        return self._keys_as_read

    @property
    def vectors(self) -> Array:
        vectors: Array = self._matrix.handed_out()
        return vectors

    @vectors.setter
    def vectors(self, vectors: Array) -> None:
        if vectors is not self._matrix.values:
            self._matrix = SearchedMatrix(vectors, is_given=True)

    @property
    def shape(self) -> tuple[int, int]:
        """That of the matrix. scikit-learn goes by it."""
        return len(self), self._outline()[0].dim

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._schema.metadata

    @property
    def metric(self) -> str | None:
        """What the rows are searched by, if the source states it."""
        return self._schema.metric

    def __len__(self) -> int:
        return len(self._matrix.values)

    def __iter__(self) -> Iterator[str]:
        return iter(self._required_keys())

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.keys is not None and self._find(key) is not None

    def __getitem__(self, key: str | Iterable[str]) -> Array:
        """The vector of a key (its first, if it repeats), or a matrix for several keys."""
        if isinstance(key, Iterable) and not isinstance(key, str | bytes):
            if self._compose and (key := list(key)):
                return np.array([self[one] for one in key])
            return np.asarray(self._matrix.values[[self.row(one) for one in key]])
        composed = self._composed(key)
        return np.asarray(self._matrix.row(self.row(key))) if composed is None else composed

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except MissingKeyError:
            return default

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.vectors, dtype, copy=copy)

    def head(self, rows: int = 5) -> "Table":
        """A table of the first rows."""
        return self.take(slice(rows))

    def take(self, rows: Any) -> "Table":
        """A table of the rows with these numbers, or in this slice, or where this mask is true.

        It has their keys and columns, and a copy of their vectors.
        """
        from vecconv.api.taking import taken

        return Table(self._name, taken(self, rows), self._format)

    @property
    def _was_edited(self) -> bool:
        return self._matrix.is_given or self.keys is not self._own_keys

    def to_dict(self) -> dict[str, list[float]]:
        """Each key's values as a list. Keyless rows go by their numbers."""
        keys = iter(map(str, range(len(self))) if self.keys is None else self.keys)
        result: dict[str, list[float]] = {}
        for batch in in_batches(self._schema, self.vectors):
            for values, key in zip(batch.vectors.tolist(), keys, strict=False):
                result.setdefault(key, values)
        return result

    @public()
    def to_arrow(self) -> Any:
        """A `pyarrow.Table` of `id`, `embedding` and the columns. The matrix is not copied."""
        from vecconv.api.exports import to_arrow

        return to_arrow(*self._for_export())

    @public()
    def to_pandas(self) -> Any:
        """A frame like `to_arrow()`, whose `embedding` holds views of the matrix's rows."""
        from vecconv.api.exports import to_pandas

        return to_pandas(*self._for_export())

    @public()
    def to_polars(self) -> Any:
        """A frame like `to_arrow()`. The matrix is not copied."""
        from vecconv.api.exports import to_polars

        return to_polars(*self._for_export())

    def to_gensim(self) -> Any:
        """A `KeyedVectors` with a float32 copy of each key's first row."""
        from vecconv.api.exports import to_gensim

        return to_gensim(*self._for_export())

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _for_export(self) -> tuple[Contents, Notes]:
        from vecconv.api.from_memory import table_contents

        return table_contents(self, notes := Notes(self._name)), notes

    @public()
    def similar(
        self,
        query: Any = None,
        top: int = 10,
        metric: str | None = None,
        *,
        positive: Any = None,
        negative: Any = None,
        where: str | None = None,
    ) -> list[tuple[str | int, float]]:
        """The keys closest to a key or a vector, with their scores. Keyless rows go by number.

        `metric` is cosine, dot, l2 or hamming: by default the table's own, else cosine, or hamming
        for packed bits. With `positive` or `negative`, the query is a sum of unit vectors, as for
        an analogy. The keys of the query are left out of the answer, as are the rows for
        which the SQL condition `where` is not true.
        """
        found = closest(self._among(where), (query, positive, negative), top, metric)
        return [(row if self.keys is None else self.keys[row], score) for row, score in found]

    @public()
    def ask(
        self,
        text: str,
        top: int = 10,
        metric: str | None = None,
        *,
        where: str | None = None,
        embed: PathOrUrl | None = None,
        prompt: str | None = None,
        map: PathOrUrl | None = None,
    ) -> list[tuple[str | int, float]]:
        """As `similar`, for a question, which the table's recorded model or `embed` embeds."""
        table = self._among(where)
        return table.similar(self._embedded([text], embed, prompt, map)[0], top, metric)

    @public()
    def search(
        self, queries: Any, top: int = 10, metric: str | None = None, *, where: str | None = None
    ) -> Neighbours:
        """The `.rows` and `.scores` closest to each row of a matrix or of another table."""
        metric, matrix = self._metric(metric), self._among(where)._matrix
        return matrix.nearest(checked(self, queries, top, metric), top, metric)

    def _embedded(
        self, texts: list[str], embed: PathOrUrl | None, prompt: str | None, map: PathOrUrl | None
    ) -> Any:
        from vecconv.embedding.queries import embed_queries

        return embed_queries(texts, self._schema, self._name, embed, prompt, map)

    def _among(self, where: str | None) -> "Table":
        if where is None:
            return self
        from vecconv.api.restricting import restricted

        return restricted(self, where)

    def _metric(self, asked: str | None) -> str:
        if asked is not None:
            return asked
        if self._schema.is_bits and self.metric not in BIT_METRICS:
            return "hamming"
        return searched_by(self._name, self.metric)

    @public()
    def similarity(self, a: Any, b: Any) -> float:
        """The cosine of two keys or vectors. Packed bits count as 1 and -1."""
        return cosine(self, a, b)

    def __repr__(self) -> str:
        schema, has_keys, names = self._outline()
        shape = f"{len(self)} x {schema.dim} {schema.dtype}, {'keys' if has_keys else 'no keys'}"
        columns = f"; columns {listed(names, 20)}" if names else ""
        return f"<Table {self._name!r}: {shape}{columns}>"

    def _outline(self) -> tuple[Schema, bool, Iterable[str]]:
        """Also whether there are keys, and the names of the columns."""
        schema = self._schema
        if self._matrix.is_given:
            rows = self._matrix.rows
            schema = replace(schema, dim=rows.shape[-1], dtype=rows.dtype)
        return schema, self.keys is not None, self.columns

    def _repr_html_(self) -> str:
        from vecconv.api.table_html import as_html

        return as_html(self)

    def _required_keys(self) -> Sequence[str]:
        if self.keys is None:
            raise VecconvError(f"{self._name} has no keys; rows by number are table.vectors[i]")
        return self.keys

    def row(self, key: str) -> int:
        """The number of the key's first row, from 0."""
        if not isinstance(key, str):
            raise MissingKeyError(
                f"keys are text, not {key!r}; rows by number are table.vectors[i]"
            )
        if self.keys is None:
            way = "--row I" if speaks_flags() else "number, as in table.vectors[i]"
            raise MissingKeyError(f"{self._name} has no keys; rows go by {way}")
        row = self._find(key)
        if row is None:
            hint = ""
            if self._format and "subwords" in self._format.options and not self._compose:
                way = "--subwords" if speaks_flags() else "subwords=True"
                hint = f"; with n-grams in the model, {way} composes it"
            raise MissingKeyError(f"{self._name} has no key {show(key)}{hint}")
        return row

    def _composed(self, key: object) -> Array | None:
        """The vector of a word that has no row, if its subwords give one."""
        if not self._compose or not isinstance(key, str) or key in self:
            return None
        vector = self._compose([key]).get(key)
        return None if vector is None else cast(vector, self._schema.dtype)

    def _find(self, key: str) -> int | None:
        if self._find_on_disk or self._scans >= _MOST_SCANS or not isinstance(self.keys, list):
            return (self._find_on_disk or self._rows_by_key.get)(key)
        self._scans += 1
        try:
            return self._required_keys().index(key)
        except ValueError:
            return None

    @cached_property
    def _rows_by_key(self) -> dict[str, int]:
        keys = list(self._required_keys())
        return dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
