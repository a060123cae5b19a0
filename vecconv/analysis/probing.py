"""How well a linear classifier tells labels from each table's vectors."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from vecconv import learn
from vecconv.analysis.examples import (
    MIN_EXAMPLES,
    Examples,
    Progress,
    Trainer,
    blocks,
    some,
    standardised,
    within,
)
from vecconv.analysis.labels import column_labels, read_labels
from vecconv.api.arguments import Rows, each_table, inputs_of
from vecconv.api.keywords import ProbeKeywords
from vecconv.api.public import public
from vecconv.core.analysis_options import ProbeOptions
from vecconv.core.batch import Array
from vecconv.core.errors import UsageError, VecconvError, counted
from vecconv.core.location import Location, LocationKind, PathOrUrl
from vecconv.core.notes import Notes
from vecconv.core.options import SharedReadOptions
from vecconv.core.printing import Printed
from vecconv.core.progress import report_stage
from vecconv.streams.inputs import refuse_stdin_twice

_EPOCHS, _FEWEST_STEPS = 20, 500


@dataclass(frozen=True)
class Probed:
    file: str
    dim: int
    accuracy: float
    standard_error: float


@dataclass(frozen=True, repr=False)
class ProbeReport(Printed, by="analysis.text.probing"):
    keys: int
    """Those that have a label and are in every file."""
    classes: int
    held_out: int
    majority_label: str
    baseline: float
    """The accuracy of always answering with that label."""
    files: list[Probed]


@public(ProbeOptions, SharedReadOptions)
def probe(
    files: Rows | Iterable[Rows],
    labels: PathOrUrl,
    *,
    format: str | None = None,
    **options: Unpack[ProbeKeywords],
) -> ProbeReport:
    """Train a classifier on each file's vectors, and score all on the same held-out keys.

    Arguments:
        files: A path, a table, a matrix or a frame, or a list of them to compare.
        labels: A file of key, TAB and label, or else the name of a column of the first table.
        format: The input's format (default: by content).
    """
    read, asked = SharedReadOptions.take(given := dict(options)), ProbeOptions.take(given)
    return run_probe([(file, format) for file in each_table(files)], labels, read, asked)


def run_probe(
    files: Sequence[tuple[Rows, str | None]],
    labels_file: PathOrUrl,
    read: SharedReadOptions,
    options: ProbeOptions,
) -> ProbeReport:
    if not files:
        raise UsageError("probe needs at least one table, and then the labels")
    inputs = [inputs_of(*file, read, Notes("")) for file in files]
    place = Location.input(labels_file)
    refuse_stdin_twice(*(file for table in inputs for file in table.locations), place)
    first, notes = None, Notes(place.name)
    is_absent = place.kind is LocationKind.PATH and not os.path.lexists(place.path)
    if is_absent and isinstance(labels_file, str):
        report_stage(f"reading {inputs[0].name}", None)
        labels = column_labels(first := Examples(inputs[0], columns=True), labels_file)
    else:
        labels = read_labels(place, read)
    # Sorted, so that the split does not depend on the order of any file.
    keys, tables = sorted(labels), []
    for table in inputs:
        report_stage(f"reading {table.name}", None)
        keys, vectors = _labelled_rows(first or Examples(table), keys, notes)
        first = None
        tables.append(({key: row for row, key in enumerate(keys)}, vectors))
    names = sorted({labels[key] for key in keys})
    numbers = {name: number for number, name in enumerate(names)}
    classes = np.array([numbers[labels[key]] for key in keys])
    held = _held_out(classes, options)
    if len(names) < 2 or not held.any():
        raise VecconvError(
            f"{notes.name}: expected two or more labels, and several keys for each; found "
            f"{counted(len(names), 'label')} ({some(names)}) for {counted(len(keys), 'key')}"
        )
    count, results = int(held.sum()), []
    for name, (rows, vectors) in zip((table.name for table in inputs), tables, strict=True):
        x = vectors[[rows[key] for key in keys]]
        right = _accuracy(x, classes, held, options, within(name))
        results.append(Probed(name, x.shape[1], right, math.sqrt(right * (1 - right) / count)))
    majority = int(np.bincount(classes[~held]).argmax())
    baseline = float(np.mean(classes[held] == majority))
    return ProbeReport(len(keys), len(names), count, names[majority], baseline, results)


def _labelled_rows(table: Examples, keys: list[str], notes: Notes) -> tuple[list[str], Array]:
    found = [key for key in keys if key in table.rows]
    absent = [key for key in keys if key not in table.rows]
    examples = some(absent) + table.near_miss(absent[0]) if absent else ""
    if len(found) < MIN_EXAMPLES:
        lacks = f", and lacks {examples}" if absent else ""
        raise VecconvError(
            f"{notes.name}: too few shared keys: found {len(found)} with a label and a vector in "
            f"every table, and a probe needs {MIN_EXAMPLES}; {table.describe_keys()}{lacks}"
        )
    if absent:
        notes.warn(
            f"{table.name} lacks {len(absent):,} of the {counted(len(keys), 'key')} "
            f"({examples}); they are left out for every table"
        )
    return found, table.take([table.rows[key] for key in found])


def _held_out(classes: Array, options: ProbeOptions) -> Array:
    """The same share of each class: at least one key, as long as one is left to learn from."""
    order = np.random.default_rng(options.seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    held = np.zeros(len(classes), bool)
    for rows in np.split(order, np.cumsum(np.bincount(classes))[:-1]):
        held[rows[: min(max(1, round(len(rows) * options.holdout)), len(rows) - 1)]] = True
    return held


def _accuracy(
    vectors: Array, classes: Array, held: Array, options: ProbeOptions, progress: Progress
) -> float:
    """Of softmax regression. Its penalty leaves one optimum, so luck in training tells little."""
    scaled, _ = standardised(vectors, vectors[~held].mean(axis=0, dtype=np.float64), ~held)
    x, y, tests = scaled[~held], classes[~held], scaled[held]
    model = learn.Linear(x.shape[1], int(y.max()) + 1, init=lambda n, m, _: np.zeros((n, m)))

    def loss(logits: learn.Tensor, wanted: Array) -> learn.Tensor:
        penalty = (model.weight * model.weight).sum() / (2 * len(x))
        return learn.cross_entropy(logits, wanted) + penalty

    optimiser = learn.Adam(model.parameters(), options.learning_rate)
    trainer = Trainer(
        model, loss, optimiser, options.batch_size, np.random.default_rng(options.seed)
    )
    steps = math.ceil(len(x) / options.batch_size)
    epochs = options.epochs or max(_EPOCHS, math.ceil(_FEWEST_STEPS / steps))

    def after_batch(rows_done: int) -> None:
        share = (trainer.epochs - 1 + rows_done / len(x)) / epochs
        optimiser.learning_rate = options.learning_rate * (1 - share)
        progress("training", share)

    for _ in range(epochs):
        trainer.run_epoch(x, y, after_batch)
    answers = [model.predict(tests[block]).argmax(axis=1) for block in blocks(len(tests))]
    return float(np.mean(np.concatenate(answers) == classes[held]))
