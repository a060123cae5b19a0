"""Fitting without the held-out pairs, to score a method and to compare it with the closed forms."""

from dataclasses import dataclass, replace

import numpy as np

from vecconv.analysis.examples import within
from vecconv.analysis.map_methods import Sums, best_epochs, find_map
from vecconv.analysis.map_pairs import Pairs
from vecconv.analysis.map_scores import Scores, score
from vecconv.analysis.map_search import Retrieval, is_clearly_better, precisions
from vecconv.core.analysis_options import FitOptions
from vecconv.core.batch import Array
from vecconv.core.progress import report_stage
from vecconv.numeric.space_map import SpaceMap

_MAX_QUERIES = 4096  # a precision's standard error is then below 0.008
_CLOSED_FORMS = ("linear", "procrustes")  # the first has the lower error, and wins a tie


@dataclass(frozen=True)
class MapTrial:
    method: str
    """The one asked for, or the best."""
    epochs: int | None
    space_map: SpaceMap
    held_out: int
    scores: Scores
    baseline: Scores
    retrieval: Retrieval
    ranks: dict[str, Array]
    """By cosine, for each method that was tried."""
    sums: Sums
    """Of all the pairs, the held-out ones too."""

    @property
    def advice(self) -> str | None:
        best, own = _best(self.ranks), self.ranks[self.method]
        if not is_clearly_better(self.ranks[best], own):
            return None
        return (
            f"--method {best} searches better (precision@1 {precisions(self.ranks[best])[0]:.2f} "
            f"against {precisions(own)[0]:.2f}, held out); --method best chooses by that"
        )


def run_trial(pairs: Pairs, targets: Array, options: FitOptions) -> MapTrial:
    """The held-out pairs choose among the methods of `best`, and have no say in anything else."""
    kept, held = pairs.split(options.holdout, np.random.default_rng(options.seed))
    epochs = options.epochs
    if options.method == "mlp" and epochs is None:
        epochs = best_epochs(kept, options, within("choosing the epochs"))
    fitting = within("without the held-out pairs")
    sums = Sums.of(kept.x, kept.y)
    maps = {
        name: find_map(kept, sums, FitOptions(method=name), None, fitting) for name in _CLOSED_FORMS
    }
    if options.method == "mlp":
        maps["mlp"] = find_map(kept, sums, options, epochs, fitting)
    report_stage("scoring", None)
    groups = np.random.default_rng(options.seed).permutation(np.unique(pairs.groups[held]))
    asked = np.isin(pairs.groups, groups[:_MAX_QUERIES])
    queries = replace(pairs, x=pairs.x[asked], y=pairs.y[asked], groups=pairs.groups[asked])
    retrieval = Retrieval(queries, targets)
    ranks = {name: retrieval.by_cosine(space_map) for name, space_map in maps.items()}
    method = _best(ranks) if options.method == "best" else options.method
    chosen = maps[method]
    constant = SpaceMap(chosen.centre, np.zeros(chosen.dims), sums.mean_y)
    scores, baseline = (score(m, pairs, held) for m in (chosen, constant))
    sums += Sums.of(pairs.x[held], pairs.y[held])
    return MapTrial(method, epochs, chosen, len(held), scores, baseline, retrieval, ranks, sums)


def _best(ranks: dict[str, Array]) -> str:
    return max(ranks, key=lambda method: precisions(ranks[method]))
