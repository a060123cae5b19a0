"""Learning a map from one embedding space to another: score it, fit it again, save it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vecconv.analysis.examples import Examples, Progress, no_progress, within
from vecconv.analysis.map_methods import best_epochs, find_map
from vecconv.analysis.map_pairs import Pairs, pair_up, read_pair_list
from vecconv.analysis.map_scores import Scores, score
from vecconv.core.analysis_options import FitOptions
from vecconv.core.errors import VecconvError, counted, os_errors
from vecconv.core.notes import Notes
from vecconv.core.options import Location, SharedReadOptions, WriteOptions, refuse_unknown
from vecconv.formats.map_file import write_map
from vecconv.numeric.space_map import SpaceMap
from vecconv.reading.resolve import find_input, locations_of
from vecconv.reading.sidecars import key_files_beside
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
    source: Location,
    target: Location,
    map: Location,
    *,
    source_format: str | None = None,
    target_format: str | None = None,
    **options: Any,
) -> FitReport:
    """Learn a map from `source`'s space to `target`'s, and save it as `map` for `convert`."""
    read, asked = SharedReadOptions.take(options), FitOptions.take(options)
    refuse_unknown(options, SharedReadOptions, FitOptions)
    return run_fit((source, target), (source_format, target_format), map, read, asked)


def run_fit(
    inputs: tuple[Location, Location],
    formats: tuple[str | None, str | None],
    location: Location,
    read: SharedReadOptions,
    options: FitOptions,
    progress: Progress = no_progress,
) -> FitReport:
    refuse_stdin_twice(*inputs, options.pairs)
    planned = plan_target(location, "safetensors", WriteOptions(overwrite=options.overwrite))
    quiet = Notes("", quiet=True)
    found = (find_input(*each, read, quiet) for each in zip(inputs, formats, strict=True))
    files = [file for table in found for file in locations_of(table)]
    key_files = [path for file in files for path in key_files_beside(file)]
    planned.refuse_to_replace(*files, options.pairs, read.keys_file, *key_files)
    # Opened first, so that a folder that cannot be written costs no training.
    with open_output(location, overwrite=options.overwrite) as output:
        progress("reading", None)
        listed = None if options.pairs is None else read_pair_list(options.pairs, read)
        pairs, paired_by = pair_up(
            Examples(inputs[0], formats[0], read), Examples(inputs[1], formats[1], read), listed
        )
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
            output.finish()
            output.publish()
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
