"""Learning a map from one embedding space to another: score it, fit it again, save it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from vecconv.analysis.examples import Examples, Progress, no_progress, within
from vecconv.analysis.map_methods import best_epochs, find_map
from vecconv.analysis.map_pairs import Pairs, pair_up, read_pair_list
from vecconv.analysis.map_scores import Scores, score
from vecconv.api.arguments import inputs_of
from vecconv.api.keywords import FitKeywords
from vecconv.core.analysis_options import FitOptions
from vecconv.core.errors import VecconvError, counted, os_errors
from vecconv.core.location import Location, PathOrUrl, optional_input
from vecconv.core.notes import Notes
from vecconv.core.options import SharedReadOptions, WriteOptions, refuse_unknown
from vecconv.formats.map_file import write_map
from vecconv.numeric.space_map import SpaceMap
from vecconv.pipeline.job import refuse_to_replace
from vecconv.streams.inputs import refuse_stdin_twice
from vecconv.streams.outputs import open_output
from vecconv.writing.target import plan_target


@dataclass(frozen=True)
class FitReport:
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


def fit(
    source: PathOrUrl,
    target: PathOrUrl,
    map: PathOrUrl,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Unpack[FitKeywords],
) -> FitReport:
    """Learn a map from `source`'s space to `target`'s, and save it as `map` for `convert`."""
    read, asked = SharedReadOptions.take(given := dict(options)), FitOptions.take(given)
    refuse_unknown(given, SharedReadOptions, FitOptions)
    tables = (source, source_format), (target, target_format)
    return run_fit(tables, map, read, asked)


def run_fit(
    inputs: Sequence[tuple[PathOrUrl, str | None]],
    location: PathOrUrl,
    read: SharedReadOptions,
    options: FitOptions,
    progress: Progress = no_progress,
) -> FitReport:
    write, pair_list = WriteOptions(overwrite=options.overwrite), optional_input(options.pairs)
    target = plan_target(Location.output(location), "safetensors", write)
    tables = [inputs_of(*each, read, Notes("")) for each in inputs]
    files = [file for table in tables for file in table.locations]
    refuse_stdin_twice(*files, pair_list)
    refuse_to_replace([target.location, *target.key_files], files, (pair_list, tables[0].keys_file))
    # Opened first, so that a folder that cannot be written costs no training.
    with open_output(target.location, overwrite=options.overwrite) as output:
        progress("reading", None)
        listed = None if pair_list is None else read_pair_list(pair_list, read)
        pairs, paired_by = pair_up(Examples(tables[0]), Examples(tables[1]), listed)
        _warn_if_few(pairs, Notes(output.name))
        held_out, epochs, scores, baseline = _trial(pairs, options, progress)
        space_map = find_map(pairs, options, epochs, within("on all pairs", progress))
        if any(np.abs(t).max() > np.finfo(np.float32).max for t in space_map.tensors().values()):
            raise VecconvError(
                f"{output.name}: the map's weights are beyond float32, as the tables' scales are "
                "so far apart; convert them with --normalize first"
            )
        with os_errors(output.name, "write"):
            write_map(output.stream, space_map, options.method)
        output.commit()
    shape = space_map.dims, len(pairs), paired_by, held_out
    return FitReport(output.name, options.method, *shape, epochs, scores, baseline)


def _trial(
    pairs: Pairs, options: FitOptions, progress: Progress
) -> tuple[int, int | None, Scores, Scores]:
    """The held-out pairs have no say in anything that is scored, not even in the epochs."""
    kept, held = pairs.split(options.holdout, np.random.default_rng(options.seed))
    epochs = options.epochs
    if options.method == "mlp" and epochs is None:
        epochs = best_epochs(kept, options, within("choosing the epochs", progress))
    trial = find_map(kept, options, epochs, within("without the held-out pairs", progress))
    progress("scoring", None)
    centre = kept.y.mean(axis=0, dtype=np.float64)
    constant = SpaceMap(trial.centre, np.zeros(trial.dims), centre)
    scores, baseline = (score(m, pairs, held, centre, options.seed) for m in (trial, constant))
    return len(held), epochs, scores, baseline


def _warn_if_few(pairs: Pairs, notes: Notes) -> None:
    sources, dim = int(pairs.groups.max()) + 1, pairs.x.shape[1]
    if sources <= dim:
        notes.warn(
            f"{counted(sources, 'different source row')} are too few to settle a map from "
            f"{dim} values, so it will do badly on other rows; give several times {dim} pairs"
        )
