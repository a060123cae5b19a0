"""Checking what a search is asked, and making one query of several terms."""

from collections.abc import Iterable
from numbers import Number
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.description import Description
from vecconv.core.errors import UsageError, VecconvError, show, suggest
from vecconv.core.foreign import without_tensor
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.limits import BATCH_BYTES
from vecconv.numeric.bits import as_packed
from vecconv.numeric.dtypes import FLOATS, INTEGERS
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.search import METRICS


def searched_by(name: str, stated: str | None) -> str:
    """The metric of a search that names none."""
    if stated not in (None, *METRICS):
        raise VecconvError(
            f"{name}: its metric is {show(stated or '')}, which vecconv cannot search by; "
            "choose another with --metric"
        )
    return stated or "cosine"


def check_models(name: str, queries: Description, table: Description) -> None:
    if queries.model and table.model and queries.model != table.model:
        raise VecconvError(
            f"{name}: these queries are of the model {show(queries.model, 200)}, but the table is "
            f"of {show(table.model, 200)}; convert them with a --map from 'vecconv fit' or, if the "
            "models are the same, with the table's name for it as --meta model=NAME"
        )


def check_search(name: str, rows: Any, top: int, metric: str) -> None:
    if metric not in METRICS:
        raise UsageError(f"--metric cannot be {metric!r}; {suggest(str(metric), METRICS)}")
    if isinstance(top, bool) or not hasattr(top, "__index__") or top < 1:
        raise UsageError("--top must be a whole number from 1 up")
    if metric == "hamming" and as_packed(rows) is None:
        raise VecconvError(
            f"{name}: --metric hamming is for bits packed in uint8 or int8, but its values are "
            f"{rows.dtype}; choose cosine, dot or l2"
        )


def as_vector(name: str, given: Any, dim: int) -> Array:
    wanted = f"{name}: expected a key or a vector of {dim} values"
    try:
        vector = np.asarray(without_tensor(given), np.float64)
    except (TypeError, ValueError) as error:
        raise VecconvError(f"{wanted}: {error}") from None
    if vector.shape not in ((dim,), (1, dim)):  # a model gives a matrix for a list of one text
        hint = "; search() takes several" * (vector.shape[1:] == (dim,))
        raise VecconvError(f"{wanted}, found shape {vector.shape}{hint}")
    return vector.reshape(dim)


def as_matrix(name: str, given: Any, dim: int) -> Any:
    """The queries, left where they are if they are mapped or lazy. A vector is one query."""
    wanted = f"{name}: expected queries of {dim} values each"
    if not (isinstance(given, np.ndarray | LazyRows) and given.dtype.name in FLOATS + INTEGERS):
        try:
            given = np.asarray(without_tensor(given), np.float64)
        except (TypeError, ValueError) as error:
            raise VecconvError(f"{wanted}; for keys, pass table[keys]: {error}") from None
    matrix = np.asarray(given)[None] if given.shape == (dim,) else given
    if matrix.shape[1:] != (dim,):
        raise VecconvError(f"{wanted}, found shape {given.shape}")
    return matrix


def check_queries(name: str, queries: Any, rows: Any, metric: str) -> None:
    step = max(1, BATCH_BYTES // 8 // rows.shape[1])
    for start in range(0, len(queries), step):
        block = np.asarray(queries[start : start + step], np.float64)
        wrong, problem = ~np.isfinite(block).all(axis=1), "has NaN or infinity, so nothing is near"
        if metric == "cosine" and not wrong.any():
            wrong = ~block.any(axis=1)
            problem = "is a zero vector, which has no cosine; try --metric l2"
        elif metric == "hamming" and not wrong.any():
            limits = np.iinfo(np.int8 if rows.dtype == np.int8 else np.uint8)
            wrong = (block != block.round().clip(limits.min, limits.max)).any(axis=1)
            problem = f"is not bits packed in {limits.dtype}, as the rows are; see numpy.packbits"
        if wrong.any():
            which = f"query {start + wrong.argmax()} (from 0)" if len(queries) > 1 else "the query"
            raise VecconvError(f"{name}: {which} {problem}")


def terms_of(given: Any) -> list[Any]:
    """The keys and vectors of `positive=` or `negative=`, which may be a single one."""
    if given is None:
        return []
    terms = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    return [terms] if len(terms) and isinstance(terms[0], Number) else terms


def combined(name: str, plus: list[Array], minus: list[Array]) -> Array:
    """The sum of unit vectors, as in 3CosAdd."""
    signs = np.repeat([1.0, -1.0], [len(plus), len(minus)])
    total: Array = (signs[:, None] * unit_rows(np.array([*plus, *minus]))).sum(axis=0)
    if not total.any():
        raise VecconvError(f"{name}: the terms add up to a zero vector, which has no cosine")
    return total
