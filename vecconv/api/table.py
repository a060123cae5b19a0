"""Keys, their vectors and other columns, as `load` and `open` return them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vecconv.api import queries as asked
from vecconv.api.searched_matrix import SearchedMatrix
from vecconv.core.batch import Array, in_batches
from vecconv.core.errors import MissingKeyError, UsageError, VecconvError, show
from vecconv.core.format import Format
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.notes import Notes
from vecconv.numeric.dtypes import cast
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.search import Neighbours, exact_scores, group_size, nearest
from vecconv.reading.collect import Contents


class Row(NamedTuple):
    """A query by its row number, which a bare integer is not."""

    number: int


class _Keys(list[str]):
    """`dict(table)` takes anything that has `keys` for a mapping, and calls that."""

    def __call__(self) -> "_Keys":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)


class Table:
    def __init__(self, name: str, contents: Contents, format: Format | None = None) -> None:
        self._name, self._schema, self._format = name, contents.schema, format
        self._matrix, self._find_on_disk = SearchedMatrix(contents.vectors), contents.find
        self._compose, keys = contents.compose, contents.keys
        self.keys = _Keys(keys) if isinstance(keys, list) else keys
        self._own_keys = self.keys
        self.columns = contents.columns
        """The other columns by name, each a sequence with a value for each row."""

    @property
    def vectors(self) -> Array:
        vectors: Array = self._matrix.handed_out()
        return vectors

    @vectors.setter
    def vectors(self, vectors: Array) -> None:
        if vectors is not self._matrix.values:
            self._matrix = SearchedMatrix(vectors, is_given=True)

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._schema.metadata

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
        return np.asarray(self.vectors[self.row(key)]) if composed is None else composed

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except MissingKeyError:
            return default

    def to_dict(self) -> dict[str, list[float]]:
        """Each key's values as a list. Keyless rows go by their numbers."""
        keys = iter(map(str, range(len(self))) if self.keys is None else self.keys)
        result: dict[str, list[float]] = {}
        for batch in in_batches(self._schema, self.vectors):
            for values, key in zip(batch.vectors.tolist(), keys, strict=False):
                result.setdefault(key, values)
        return result

    def to_arrow(self) -> Any:
        """A `pyarrow.Table` of `id`, `embedding` and the columns. The matrix is not copied."""
        from vecconv.api.exports import to_arrow

        return to_arrow(*self._for_export())

    def to_pandas(self) -> Any:
        """A frame like `to_arrow()`, whose `embedding` holds views of the matrix's rows."""
        from vecconv.api.exports import to_pandas

        return to_pandas(*self._for_export())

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

    def similar(
        self,
        query: Any = None,
        top: int = 10,
        metric: str = "cosine",
        *,
        positive: Any = None,
        negative: Any = None,
    ) -> list[tuple[str | int, float]]:
        """The keys closest to a key or a vector, with their scores. Keyless rows go by number.

        `metric` is cosine, dot, l2 or hamming. With `positive` or `negative`, the query is a sum of
        unit vectors, as for an analogy. The keys of the query are left out of the answer.
        """
        found = closest(self, (query, positive, negative), top, metric)
        return [(row if self.keys is None else self.keys[row], score) for row, score in found]

    def search(self, queries: Any, top: int = 10, metric: str = "cosine") -> Neighbours:
        """The `.rows` and `.scores` closest to each row of a matrix or of another table."""
        return self._nearest(self._checked(queries, top, metric), top, metric)

    def similarity(self, a: Any, b: Any) -> float:
        """The cosine of two keys or vectors."""
        first, second = (self._term(term)[0][None] for term in (a, b))
        with np.errstate(all="ignore"):
            return float(exact_scores(unit_rows(first), second, "cosine")[0])

    def _term(self, term: Any) -> tuple[Array, int | None]:
        """The vector in float64, and its row if it has one."""
        if (composed := self._composed(term)) is not None:
            return composed.astype(np.float64), None
        if isinstance(term, str | Row):
            row = self.row(term) if isinstance(term, str) else term.number
            return np.array(self._rows[row], np.float64), row
        return asked.as_vector(self._name, term, self._rows.shape[1]), None

    def _checked(self, queries: Any, top: int, metric: str) -> Any:
        asked.check_search(self._name, self._rows, top, metric)
        name = self._name
        if isinstance(queries, Table):
            name, queries = queries._name, queries._rows
        matrix = asked.as_matrix(name, queries, self._rows.shape[1])
        asked.check_queries(name, matrix, self._rows, metric)
        return matrix

    def _nearest(self, queries: Any, top: int, metric: str) -> Neighbours:
        lengths = None if metric == "hamming" else self._matrix.lengths()
        return nearest(queries, self._rows, min(int(top), len(self)), metric, lengths)

    @property
    def _rows(self) -> Any:
        values = self._matrix.values
        return values if isinstance(values, np.ndarray | LazyRows) else np.asarray(values)

    def __repr__(self) -> str:
        keyed = "no keys" if self.keys is None else "keys"
        shape = f"{len(self)} x {self._schema.dim} {self._schema.dtype}"
        return f"<Table {self._name!r}: {shape}, {keyed}>"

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
            raise MissingKeyError(
                f"{self._name} has no keys; rows go by --row I, or table.vectors[i]"
            )
        row = self._find(key)
        if row is None:
            hint = ""
            if self._format and "subwords" in self._format.options and not self._compose:
                hint = "; with n-grams in the model, --subwords (subwords=True) composes it"
            raise MissingKeyError(f"{self._name} has no key {show(key)}{hint}")
        return row

    def _composed(self, key: object) -> Array | None:
        """The vector of a word that has no row, if its subwords give one."""
        if not self._compose or not isinstance(key, str) or key in self:
            return None
        vector = self._compose([key]).get(key)
        return None if vector is None else cast(vector, self._schema.dtype)

    def _find(self, key: str) -> int | None:
        return (self._find_on_disk or self._rows_by_key.get)(key)

    @cached_property
    def _rows_by_key(self) -> dict[str, int]:
        keys = list(self._required_keys())
        return dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))


def closest(
    table: Table, terms: tuple[Any, Any, Any], top: int, metric: str
) -> list[tuple[int, float]]:
    """Rows and scores for a query, and for what is added to it and subtracted from it."""
    query, positive, negative = terms[0], *map(asked.terms_of, terms[1:])
    asked.check_search(table._name, table._rows, top, metric)
    if query is None and not (positive or negative):
        raise UsageError("similar needs a key or a vector, or positive= and negative=")
    plus = list(map(table._term, [query] * (query is not None) + positive))
    minus = list(map(table._term, negative))
    if not (positive or negative):
        vector = plus[0][0]
    elif metric == "cosine":
        vector = asked.combined(table._name, [v for v, _ in plus], [v for v, _ in minus])
    else:
        raise UsageError(f"--plus and --minus add unit vectors, and go by cosine, not by {metric}")
    asked.check_queries(table._name, vector[None], table._rows, metric)
    own = {row for _, row in plus + minus if row is not None}
    found = table._nearest(vector[None], int(top) + len(own), metric).pairs(0)
    return [(row, score) for row, score in found if row not in own][:top]


def searches(
    table: Table, queries: Table, top: int, metric: str
) -> Iterator[tuple[slice, Neighbours]]:
    """The answers of `table.search`, for one group of queries after another."""
    matrix = table._checked(queries, top, metric)
    step = group_size(min(top, len(table)), matrix.shape[1])
    for start in range(0, len(matrix), step):
        here = slice(start, start + step)
        yield here, table._nearest(matrix[here], top, metric)
