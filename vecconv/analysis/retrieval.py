"""How well an exact search finds the documents that were judged relevant, by trec_eval's rules."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from vecconv.analysis.examples import Progress, some
from vecconv.analysis.judgements import read_judgements
from vecconv.api.arguments import input_name
from vecconv.api.load import run_load
from vecconv.api.query_file import QueryTexts, read_queries
from vecconv.api.searching import checked
from vecconv.api.table import Table
from vecconv.core.analysis_options import EvaluateOptions
from vecconv.core.batch import Array
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, show
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.embedding.model import is_same_model
from vecconv.numeric.search import group_size, nearest
from vecconv.pipeline.job import plan_job
from vecconv.reading.inputs import Inputs

_TOP = 10


class Retrieval:
    """The queries that have judgements, for one table after another."""

    def __init__(self, read: ReadOptions, options: EvaluateOptions) -> None:
        queries, relevant = input_name(options.queries), input_name(options.relevant)
        as_texts = bool(options.embed or options.prompt or options.map)
        judged = read_judgements(options.relevant, read)
        self._queries = read_queries(options.queries, read, as_texts)
        rows: dict[str, int] = {}
        for row, query in enumerate(_ids(self._queries)):
            if query in judged and rows.setdefault(query, row) != row:
                raise VecconvError(f"{queries}: two queries have the id {show(query)}")
        if not rows:
            raise _unmatched(queries, self._queries, f"queries of {relevant}", [*judged])
        if absent := [query for query in judged if query not in rows]:
            Notes(queries).warn(
                f"left out, as they are only in {relevant}: {len(absent):,} ({some(absent)})"
            )
        self._rows, self._grades = list(rows.values()), [judged[query] for query in rows]
        self._name, self._options = relevant, options
        self._model: str | None = None
        """Of the tables that were searched with the same vectors."""

    def _vectors(self, table: Table, number: int, metric: str) -> Array:
        if not isinstance(self._queries, Table):
            asked = self._options.embed, self._options.prompt, self._options.map
            embed, prompt, map = (_for_table(given, number) for given in asked)
            texts = [self._queries.texts[row] for row in self._rows]
            made = table._embedded(texts, embed or None, prompt, map or None)
            return np.asarray(checked(table, made, _TOP, metric))
        self._model = self._model or table._schema.model
        if (own := table._schema.model) and self._model and not is_same_model(own, self._model):
            raise VecconvError(
                f"{table._name}: its model is {show(own, 200)}, not {show(self._model, 200)}, so "
                "the same vectors cannot search both tables; give --queries as texts"
            )
        return np.asarray(checked(table, self._queries, _TOP, metric)[self._rows])

    def scores(self, inputs: Inputs, number: int, progress: Progress) -> dict[str, Any]:
        progress("reading", None)
        table = run_load(plan_job(inputs), Context(wants_columns=False))
        ids, metric = _ids(table), table._metric(self._options.metric)
        relevant = [name for grades in self._grades for name, grade in grades.items() if grade > 0]
        present = set(relevant).intersection(ids)
        if relevant and not present:
            raise _unmatched(inputs.name, table, f"relevant documents of {self._name}", relevant)
        progress("queries", None)
        queries = self._vectors(table, number, metric)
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


def _for_table(given: str | list[str] | None, number: int) -> str | None:
    if given is None or isinstance(given, str):
        return given
    return given[number % len(given)] if given else None


def _ids(table: Table | QueryTexts) -> list[str]:
    count = len(table if isinstance(table, Table) else table.texts)
    return list(map(str, range(count)) if table.keys is None else table.keys)


def _unmatched(name: str, table: Table | QueryTexts, what: str, wanted: list[str]) -> VecconvError:
    has = "without keys, its rows go by number" if table.keys is None else "its keys are"
    return VecconvError(
        f"{name} has none of the {what} ({some(wanted)}); {has} {some(_ids(table))}"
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
