"""Tables side by side: their searches, or their words as in gensim's `evaluate_word_*`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from vecconv.analysis.examples import Progress, blocks, quantities, within
from vecconv.analysis.retrieval import Retrieval
from vecconv.analysis.word_tests import Analogy, WordPair, read_analogies, read_word_pairs
from vecconv.api.arguments import Rows, each_table, files_of, inputs_of
from vecconv.api.keywords import EvaluateKeywords
from vecconv.api.load import run_load
from vecconv.api.public import public
from vecconv.core.analysis_options import EvaluateOptions
from vecconv.core.batch import Array
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.location import optional_input
from vecconv.core.notes import Notes
from vecconv.core.options import SharedReadOptions
from vecconv.core.printing import Printed
from vecconv.numeric.norms import unit_rows
from vecconv.numeric.search import nearest
from vecconv.pipeline.job import plan_job
from vecconv.reading.inputs import Inputs
from vecconv.streams.inputs import refuse_stdin_twice

DEFAULT_ROWS = 300_000
_ANSWERS = 5  # how far gensim looks for a word that is no other spelling of the question's


@dataclass(frozen=True)
class AnalogySection:
    name: str
    right: int
    tried: int
    unknown: int


@dataclass(frozen=True)
class Evaluated:
    """What was not asked for is None, as is a correlation that is not defined."""

    file: str
    rows: int
    dim: int
    spearman: float | None = None
    pearson: float | None = None
    pairs_tried: int | None = None
    pairs_unknown: int | None = None
    """Left out for a word that the table lacks, like `analogies_unknown`."""
    analogies_right: int | None = None
    analogies_tried: int | None = None
    analogies_unknown: int | None = None
    sections: list[AnalogySection] | None = None
    ndcg_at_10: float | None = None
    recall_at_10: float | None = None
    mrr_at_10: float | None = None
    metric: str | None = None
    queries_tried: int | None = None
    relevant: int | None = None
    """The judgements above 0 of those queries."""
    relevant_absent: int | None = None
    """Those of them whose document the table lacks. They count as not found."""


@dataclass(frozen=True, repr=False)
class Evaluation(Printed, by="analysis.text.evaluation"):
    tables: list[Evaluated]


@public(EvaluateOptions, SharedReadOptions)
def evaluate(
    files: Rows | Iterable[Rows],
    *,
    format: str | None = None,
    **options: Unpack[EvaluateKeywords],
) -> Evaluation:
    """Each table's scores for `queries` and what is `relevant`, or on `pairs` and `analogies`.

    Arguments:
        files: A path, a table, a matrix or a frame, or a list of them to compare.
        format: The input's format (default: by content).
    """
    read, asked = SharedReadOptions.take(given := dict(options)), EvaluateOptions.take(given)
    return run_evaluate(each_table(files), format, read, asked)


def run_evaluate(
    files: Iterable[Rows],
    format: str | None,
    read: SharedReadOptions,
    options: EvaluateOptions,
) -> Evaluation:
    searches = options.queries is not None
    if read.limit is None and not searches:
        read = replace(read, limit=DEFAULT_ROWS)
    inputs = [inputs_of(file, format, read, Notes("")) for file in files]
    lists = optional_input(options.pairs), optional_input(options.analogies)
    if not (inputs and (searches or any(lists))):
        raise UsageError("name a table, and --pairs or --analogies, or --queries and --relevant")
    others = *lists, *files_of(options.queries, options.relevant)
    refuse_stdin_twice(*(file for table in inputs for file in table.locations), *others)
    if searches:
        for name in ("embed", "prompt", "map"):
            given = getattr(options, name)
            if given and not isinstance(given, str) and len(given) not in (1, len(inputs)):
                raise UsageError(f"give --{name} once, or once for each table, in their order")
        test = Retrieval(read, options)
        return Evaluation(
            [Evaluated(t.name, **test.scores(t, n, within(t.name))) for n, t in enumerate(inputs)]
        )
    pairs = read_word_pairs(lists[0], read) if lists[0] else []
    analogies = read_analogies(lists[1], read) if lists[1] else []
    return Evaluation([_evaluated(t, pairs, analogies, within(t.name)) for t in inputs])


def _evaluated(
    inputs: Inputs, pairs: list[WordPair], analogies: list[Analogy], progress: Progress
) -> Evaluated:
    progress("reading", None)
    words = _Words(inputs)
    found = Evaluated(inputs.name, len(words.keys), words.vectors.shape[1])
    if pairs:
        found = replace(found, **_pair_scores(words, pairs))
    if analogies:
        found = replace(found, **_analogy_scores(words, analogies, progress))
    if 0 in (found.pairs_tried, found.analogies_tried):
        what, first = (
            ("pair", pairs[0][:2]) if found.pairs_tried == 0 else ("analogy", analogies[0].words)
        )
        Notes(inputs.name).warn(
            f"no {what} has all its words among the keys; they are like {list(first)}, "
            f"and the keys like {words.keys[:3]}"
        )
    return found


class _Words:
    """A table's words whatever their case: each is its first spelling that has a finite row."""

    def __init__(self, inputs: Inputs) -> None:
        self._table = run_load(plan_job(inputs), Context(wants_columns=False))
        if self._table.keys is None:
            raise VecconvError(f"{inputs.name} has no keys to look words up by; see --keys-file")
        self.keys, self.vectors = self._table.keys, quantities(self._table)
        self.rows: dict[str, int] = {}
        for block in blocks(len(self.keys)):
            for row in block.start + np.flatnonzero(np.isfinite(self.vectors[block]).all(axis=1)):
                self.rows.setdefault(self.keys[row].upper(), int(row))

    def vector(self, word: str) -> Any:
        if (row := self.rows.get(word.upper())) is not None:
            return self.vectors[row]
        return None if word in self._table else self._table.get(word)  # composed, with --subwords


def _pair_scores(words: _Words, pairs: list[WordPair]) -> dict[str, Any]:
    looked_up = ((words.vector(a), words.vector(b), score) for a, b, score in pairs)
    known = [pair for pair in looked_up if pair[0] is not None and pair[1] is not None]
    scores: dict[str, Any] = {"pairs_tried": len(known), "pairs_unknown": len(pairs) - len(known)}
    if known:
        a, b, rated = map(np.array, zip(*known, strict=True))
        cosines = np.vecdot(unit_rows(a), unit_rows(b))
        scores["pearson"] = _correlation(rated, cosines)
        scores["spearman"] = _correlation(_mean_ranks(rated), _mean_ranks(cosines))
    return scores


def _correlation(a: Array, b: Array) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else None


def _mean_ranks(values: Array) -> Array:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2


def _analogy_scores(words: _Words, analogies: list[Analogy], progress: Progress) -> dict[str, Any]:
    known = [one for one in analogies if all(word.upper() in words.rows for word in one.words)]
    right: Counter[str] = Counter()
    for block in blocks(len(known)):
        progress("analogies", block.start / len(known))
        questions = [[word.upper() for word in one.words] for one in known[block]]
        rows = np.array([[words.rows[word] for word in question[:3]] for question in questions])
        a, b, c = (unit_rows(words.vectors[column]) for column in rows.T)
        found = nearest(b - a + c, words.vectors, _ANSWERS + 3).without(rows, _ANSWERS)
        for line, (one, (*given, wanted)) in enumerate(zip(known[block], questions, strict=True)):
            answers = (words.keys[row].upper() for row, _ in found.pairs(line))
            right[one.section] += (
                next((word for word in answers if word not in given), "") == wanted
            )
    tried, asked = (Counter(one.section for one in some) for some in (known, analogies))
    return {
        "analogies_right": right.total(),
        "analogies_tried": len(known),
        "analogies_unknown": len(analogies) - len(known),
        "sections": [AnalogySection(n, right[n], tried[n], asked[n] - tried[n]) for n in asked],
    }
