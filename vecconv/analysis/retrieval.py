"""How well an exact search finds the documents that were judged relevant, by trec_eval's rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from vecconv.analysis.examples import Progress, some
from vecconv.analysis.judgements import read_judgements
from vecconv.api.load import run_load
from vecconv.api.searching import checked
from vecconv.api.table import Table
from vecconv.core.batch import Array
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, show
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.numeric.search import group_size, nearest
from vecconv.pipeline.job import plan_job
from vecconv.reading.inputs import Inputs

_TOP = 10


class Retrieval:
    """The queries that have judgements, for one table after another."""

    def __init__(
        self, queries: Location, relevant: Location, read: ReadOptions, metric: str | None
    ) -> None:
        judged = read_judgements(relevant, read)
        own = ReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
        self._queries = run_load(
            plan_job(Inputs.of_file(queries, None, own)), Context(wants_columns=False)
        )
        ids, rows = _ids(self._queries), {}
        for row, query in enumerate(ids):
            if query in judged and rows.setdefault(query, row) != row:
                raise VecconvError(f"{queries.name}: two queries have the id {show(query)}")
        if not rows:
            raise _unmatched("queries", relevant.name, list(judged), self._queries)
        if absent := [query for query in judged if query not in rows]:
            Notes(queries.name).warn(
                f"left out, as they are only in {relevant.name}: {len(absent):,} ({some(absent)})"
            )
        self._rows, self._grades = list(rows.values()), [judged[query] for query in rows]
        self._name, self._metric = relevant.name, metric

    def scores(self, inputs: Inputs, progress: Progress) -> dict[str, Any]:
        progress("reading", None)
        table = run_load(plan_job(inputs), Context(wants_columns=False))
        ids, metric = _ids(table), table._metric(self._metric)
        relevant = [name for grades in self._grades for name, grade in grades.items() if grade > 0]
        present = set(relevant).intersection(ids)
        if relevant and not present:
            raise _unmatched("relevant documents", self._name, relevant, table)
        queries = checked(table, self._queries, _TOP, metric)[self._rows]
        measured = []
        for grades, ranking in zip(
            self._grades, _rankings(table, ids, queries, metric), strict=True
        ):
            measured.append(_measures(ranking, grades))
            progress("searching", len(measured) / len(queries))
        means = np.mean(measured, axis=0).tolist()
        return dict(zip(("ndcg_at_10", "recall_at_10", "mrr_at_10"), means, strict=True)) | {
            "rows": len(table),
            "dim": table._schema.dim,
            "metric": metric,
            "queries_tried": len(queries),
            "relevant": len(relevant),
            "relevant_absent": sum(name not in present for name in relevant),
        }


def _ids(table: Table) -> list[str]:
    return list(map(str, range(len(table))) if table.keys is None else table.keys)


def _unmatched(what: str, judgements: str, wanted: list[str], table: Table) -> VecconvError:
    has = (
        "it has no keys, so its rows go by number"
        if table.keys is None
        else f"its keys are like {some(_ids(table))}"
    )
    return VecconvError(
        f"{table._name} has none of the {what} of {judgements} ({some(wanted)}); {has}"
    )


def _rankings(table: Table, ids: list[str], queries: Array, metric: str) -> Iterator[list[str]]:
    """Each query's best documents. One that has several rows ranks by the best of them."""
    # The search gives a tie to the earlier row, and trec_eval to the higher id.
    order = np.array(sorted(range(len(ids)), key=ids.__getitem__, reverse=True))
    matrix = table._matrix.rows
    rows = LazyRows(matrix.shape, matrix.dtype, lambda places: matrix[order[places]])

    def ranked(queries: Array, count: int) -> Iterator[list[str]]:
        step = group_size(count, rows.shape[1])
        for start in range(0, len(queries), step):
            group = queries[start : start + step]
            found = nearest(group, rows, count, metric).rows
            lists = [
                list(dict.fromkeys(ids[row] for row in order[line[line >= 0]])) for line in found
            ]
            short = [at for at, own in enumerate(lists) if len(own) < _TOP and found[at, -1] >= 0]
            for at, longer in zip(
                short, ranked(group[short], count * 4) if short else (), strict=True
            ):
                lists[at] = longer
            yield from (own[:_TOP] for own in lists)

    return ranked(queries, _TOP)


def _measures(ranking: Sequence[str], grades: dict[str, float]) -> tuple[float, float, float]:
    """nDCG, recall and the reciprocal rank."""
    gains = [max(grades.get(name, 0), 0) for name in ranking]
    ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    if not (ranks := [rank for rank, gain in enumerate(gains, 1) if gain]):
        return 0, 0, 0
    return _discounted(gains) / _discounted(ideal[:_TOP]), len(ranks) / len(ideal), 1 / ranks[0]


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
