"""The searches of a table, which its methods and the commands share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vecconv.api import queries as asked
from vecconv.core.batch import Array
from vecconv.core.errors import UsageError
from vecconv.numeric.bits import as_signs
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.search import Neighbours, exact_scores, group_size

if TYPE_CHECKING:
    from vecconv.api.table import Table


class RowNumber(NamedTuple):
    """A query by its row number, which a bare integer is not."""

    number: int


def closest(
    table: "Table", terms: tuple[Any, Any, Any], top: int, metric: str | None
) -> list[tuple[int, float]]:
    """Rows and scores for a query, and for what is added to it and subtracted from it."""
    query, positive, negative = terms[0], *map(asked.terms_of, terms[1:])
    if metric is None:  # an analogy is defined by cosine, whatever the table states
        is_analogy = (positive or negative) and not table._schema.is_bits
        metric = "cosine" if is_analogy else table._metric(None)
    asked.check_search(table._name, table._matrix.rows, top, metric)
    if query is None and not (positive or negative):
        raise UsageError("similar needs a key or a vector, or positive= and negative=")
    plus = [_term(table, one) for one in [query] * (query is not None) + positive]
    minus = [_term(table, one) for one in negative]
    if not (positive or negative):
        vector = plus[0][0]
    elif metric == "cosine":
        vector = asked.combined(table._name, [v for v, _ in plus], [v for v, _ in minus])
    else:
        raise UsageError(f"--plus and --minus add unit vectors, and go by cosine, not by {metric}")
    asked.check_queries(table._name, vector[None], table._matrix.rows, metric)
    own = {row for _, row in plus + minus if row is not None}
    # No input answers an analogy, even from a later row of a key that repeats.
    keys = (table.keys or ()) if positive or negative else ()
    given, count = {keys[row] for row in own if keys}, int(top) + len(own)
    while True:
        found = table._matrix.nearest(vector[None], count, metric).pairs(0)
        kept = [(r, s) for r, s in found if r not in own and not (given and keys[r] in given)]
        if len(kept) >= top or len(found) < count:
            return kept[:top]
        count *= 2


def searches(
    table: "Table", queries: "Table", top: int, metric: str
) -> Iterator[tuple[slice, Neighbours]]:
    """The answers of `table.search`, for one group of queries after another."""
    matrix = checked(table, queries, top, metric)
    step = group_size(min(top, len(table)), matrix.shape[1])
    for start in range(0, len(matrix), step):
        here = slice(start, start + step)
        yield here, table._matrix.nearest(matrix[here], top, metric)


def checked(table: "Table", queries: Any, top: int, metric: str) -> Any:
    """The matrix of the queries, which may be a table."""
    name, rows = table._name, table._matrix.rows
    asked.check_search(name, rows, top, metric)
    if hasattr(queries, "_matrix"):
        asked.check_models(queries._name, queries._schema, table._schema)
        name, queries = queries._name, queries._matrix.rows
    matrix = asked.as_matrix(name, queries, rows.shape[1])
    asked.check_queries(name, matrix, rows, metric)
    return matrix


def cosine(table: "Table", a: Any, b: Any) -> float:
    first, second = (_term(table, term)[0][None] for term in (a, b))
    if (schema := table._schema).is_bits:
        asked.check_queries(table._name, np.vstack([first, second]), table._matrix.rows, "hamming")
        first, second = (as_signs(one.astype(np.uint8), schema.bits) for one in (first, second))
    with np.errstate(all="ignore"):
        return float(exact_scores(unit_rows(first), second, "cosine")[0])


def _term(table: "Table", term: Any) -> tuple[Array, int | None]:
    """The vector in float64, and its row if it has one."""
    if (composed := table._composed(term)) is not None:
        return composed.astype(np.float64), None
    if isinstance(term, str | RowNumber):
        row = table.row(term) if isinstance(term, str) else term.number
        return np.array(table._matrix.rows[row], np.float64), row
    return asked.as_vector(table._name, term, table._matrix.rows.shape[1]), None
