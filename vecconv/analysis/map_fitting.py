"""Learning a map from one embedding space to another: score it, fit it again, save it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from vecconv.analysis.examples import Examples, within
from vecconv.analysis.map_methods import find_map
from vecconv.analysis.map_pairs import Pairs, pair_up, pairs_to_test, read_pair_list
from vecconv.analysis.map_scores import Scores
from vecconv.analysis.map_search import Retrieval, SearchScores, csls_sources, precisions
from vecconv.analysis.map_trial import MapTrial, run_trial
from vecconv.api.arguments import Rows, inputs_of
from vecconv.api.keywords import FitKeywords
from vecconv.api.public import public
from vecconv.core.analysis_options import FitOptions
from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError, counted, os_errors
from vecconv.core.location import Location, PathOrUrl, optional_input
from vecconv.core.notes import Notes
from vecconv.core.options import SharedReadOptions, WriteOptions
from vecconv.core.printing import Printed
from vecconv.core.progress import report_stage
from vecconv.formats.map_file import Spaces, write_map
from vecconv.numeric.space_map import SpaceMap
from vecconv.pipeline.job import refuse_to_replace
from vecconv.streams.inputs import refuse_stdin_twice
from vecconv.streams.outputs import open_output
from vecconv.writing.target import plan_target

# CSLS compares every target with every source. At 300 values, these allow 60,000 rows a side, and
# for figures that are meant to stand beside published ones, 240,000.
_PRODUCTS, _TESTED_PRODUCTS = 1 << 40, 1 << 44


@dataclass(frozen=True, repr=False)
class FitReport(Printed, by="analysis.text.map_fitting"):
    map: str
    method: str
    dim: tuple[int, int]
    pairs: int
    paired_by: str
    """key, row or list."""
    held_out: int
    epochs: int | None
    """Of an mlp. 0 if no network helped, so that the map is that of least squares."""
    scores: Scores
    baseline: Scores
    """Of answering with the mean target, whatever the source."""
    search: SearchScores
    tried: dict[str, float]
    """Each method that was compared, and its held-out precision at 1 over the whole target."""
    advice: str | None
    is_chosen: bool = False
    """The method is the best of those tried, and was not asked for."""


@public(FitOptions, SharedReadOptions, source="source_format= or target_format")
def fit(
    source: Rows,
    target: Rows,
    map: PathOrUrl,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Unpack[FitKeywords],
) -> FitReport:
    """Learn a map from `source`'s space to `target`'s, and save it as `map` for `convert`.

    Arguments:
        source, target: Each a path, a table, a matrix or a frame.
        map: The safetensors file to write.
        source_format, target_format: Their formats (default: by content).
    """
    read, asked = SharedReadOptions.take(given := dict(options)), FitOptions.take(given)
    tables = (source, source_format), (target, target_format)
    return run_fit(tables, map, read, asked)


def run_fit(
    inputs: Sequence[tuple[Rows, str | None]],
    location: PathOrUrl,
    read: SharedReadOptions,
    options: FitOptions,
) -> FitReport:
    write = WriteOptions(overwrite=options.overwrite)
    lists = optional_input(options.pairs), optional_input(options.test_pairs)
    target = plan_target(Location.output(location), "safetensors", write)
    tables = [inputs_of(*each, read, Notes("")) for each in inputs]
    files = [file for table in tables for file in table.locations]
    refuse_stdin_twice(*files, *lists)
    refuse_to_replace([target.location, *target.side_files], files, (*lists, tables[0].keys_file))
    # Opened first, so that a folder that cannot be written costs no training.
    with open_output(target.location, overwrite=options.overwrite) as output:
        report_stage("reading", None)
        listed, to_test = (read_pair_list(one, read) if one else None for one in lists)
        x, y = map(Examples, tables)
        tests = pairs_to_test(x, y, to_test) if to_test else None
        pairs, paired_by = pair_up(x, y, listed, tests)
        _warn_if_few(pairs, Notes(output.name))
        trial = run_trial(pairs, y.vectors, options)
        is_chosen, options = options.method == "best", replace(options, method=trial.method)
        space_map = find_map(pairs, trial.sums, options, trial.epochs, within("on all pairs"))
        if any(np.abs(t).max() > np.finfo(np.float32).max for t in space_map.tensors().values()):
            raise VecconvError(
                f"{output.name}: the map's weights are beyond float32, as the tables' scales are "
                "so far apart; convert them with --normalize first"
            )
        tested = None if tests is None else (tests, space_map)
        search = _search_scores(trial, tested, (x.vectors, y.vectors))
        # A map gives floats, also where the target's rows are bits.
        spaces = Spaces(
            x.schema.model, y.schema.model, None if y.schema.is_bits else y.schema.metric
        )
        with os_errors(output.name, "write"):
            write_map(output.stream, space_map, options.method, spaces)
        output.commit()
    shape = space_map.dims, len(pairs), paired_by, trial.held_out, trial.epochs
    tried = {method: precisions(ranks)[0] for method, ranks in trial.ranks.items()}
    figures = trial.scores, trial.baseline, search, tried
    return FitReport(output.name, trial.method, *shape, *figures, trial.advice, is_chosen)


def _search_scores(
    trial: MapTrial,
    tested: tuple[Pairs, SpaceMap] | None,
    tables: tuple[Array, Array],
) -> SearchScores:
    """Of the saved map on the test pairs, or else of the trial's on the held-out ones."""
    retrieval, space_map = trial.retrieval, trial.space_map
    if tested:
        retrieval, space_map = Retrieval(tested[0], tables[1]), tested[1]
    ranks = retrieval.by_cosine(space_map) if tested else trial.ranks[trial.method]
    sources = csls_sources(*tables, _TESTED_PRODUCTS if tested else _PRODUCTS)
    by_csls = precisions(retrieval.by_csls(space_map, sources))
    asked = len(ranks), "test-pairs" if tested else "held-out"
    return SearchScores(*precisions(ranks), *by_csls, *asked, len(tables[1]), len(sources))


def _warn_if_few(pairs: Pairs, notes: Notes) -> None:
    sources, dim = int(pairs.groups.max()) + 1, pairs.x.shape[1]
    if sources <= dim:
        notes.warn(
            f"{counted(sources, 'different source row')} are too few to settle a map from "
            f"{dim} values, so it will do badly on other rows; give several times {dim} pairs"
        )
