"""The options of the commands that ask questions of tables."""

import math
from dataclasses import dataclass
from typing import Any

from vecconv.core.errors import UsageError
from vecconv.core.location import PathOrUrl
from vecconv.core.options import Options, option

_PLOT_KINDS = "as .png, .svg or .pdf"


@dataclass(frozen=True)
class AskOptions(Options):
    embed: PathOrUrl | None = option(
        None, "The model for texts: a Hugging Face name, a folder or openai:NAME.", metavar="MODEL"
    )
    prompt: str | None = option(
        None, "What goes before each text (default: as the table or model says).", metavar="TEXT"
    )
    map: PathOrUrl | None = option(
        None, "The map that the rows went through, for the texts to take too.", metavar="FILE"
    )


@dataclass(frozen=True)
class InspectOptions(AskOptions):
    plot: PathOrUrl | None = option(
        None, f"Read it all, and draw a page about it, {_PLOT_KINDS}.", metavar="FILE"
    )
    color: str | None = option(None, "The column that colours the plot's rows.", metavar="NAME")
    label: str | None = option(
        None, "The column that labels the plot's rows (default: the keys).", metavar="NAME"
    )
    overwrite: bool = option(False, "Replace an existing plot.", flag="--force")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plot is None:
            self._refuse_without("--plot", "color", "label")
        if self.embed is None and (self.prompt is not None or self.map is not None):
            raise UsageError("--prompt and --map apply to --embed, which is not given")


@dataclass(frozen=True)
class ShrinkOptions(Options):
    queries: PathOrUrl | Any = option(
        None, "A table of queries (default: 2,000 of its own rows).", metavar="FILE"
    )
    metric: str | None = option(
        None,
        "What is searched by (default: the source's, else cosine).",
        choices=("cosine", "dot", "l2"),
    )
    seed: int | None = option(0, "Seed for choosing its own rows.", metavar="N", lowest=0)
    plot: PathOrUrl | None = option(
        None, f"Draw size against recall, {_PLOT_KINDS}.", metavar="FILE"
    )
    overwrite: bool = option(False, "Replace an existing plot.", flag="--force")


@dataclass(frozen=True)
class DiffOptions(Options):
    tolerance: float = option(0.0, "Values this close count as equal.", metavar="X")
    recall: int | None = option(
        None, "Also give the share of K nearest neighbours kept.", metavar="K", lowest=1
    )
    queries: int = option(2000, "How many rows --recall tries.", metavar="N", lowest=1)
    seed: int | None = option(0, "Seed for choosing them.", metavar="N", lowest=0)
    columns: bool = option(
        True, "Count a difference in the other columns.", flag="--columns/--no-columns"
    )
    any_order: bool = option(False, "Do not count another order of the keys as a difference.")
    metric: str | None = option(
        None,
        "What --recall searches by (default: the tables' own, else cosine; hamming for bits).",
        choices=("cosine", "dot", "l2", "hamming"),
    )
    plot: PathOrUrl | None = option(
        None, f"Draw how far the rows moved, {_PLOT_KINDS}.", metavar="FILE"
    )
    out: PathOrUrl | None = option(
        None,
        "List the keys that B adds, deletes or changes, as in changes.csv.",
        metavar="FILE",
    )
    overwrite: bool = option(False, "Replace an existing plot or list.", flag="--force")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.tolerance >= 0:
            raise UsageError("--tolerance must be a number from 0 up")
        if self.recall is None:
            self._refuse_without("--recall", "queries", "seed", "metric")


@dataclass(frozen=True)
class FitOptions(Options):
    method: str = option(
        "best",
        "A rotation, least squares, or that plus a network; best tries the first two in a search.",
        choices=("procrustes", "linear", "mlp", "best"),
    )
    pairs: PathOrUrl | None = option(
        None, "Lines of source key, TAB, target key (default: the shared keys).", metavar="FILE"
    )
    test_pairs: PathOrUrl | None = option(
        None,
        "Pairs to score the search on, and not to fit (default: the held-out ones).",
        metavar="FILE",
    )
    holdout: float = option(0.1, "The share of the pairs to score on.", metavar="X")
    seed: int | None = option(0, "Seed for the split and for training.", metavar="N", lowest=0)
    hidden: int = option(1024, "For mlp: the number of ReLU units.", metavar="N", lowest=1)
    epochs: int | None = option(
        None, "For mlp: passes over the pairs (default: while it helps).", metavar="N", lowest=1
    )
    batch_size: int = option(200, "For mlp: pairs in each step.", metavar="N", lowest=1)
    learning_rate: float = option(0.001, "For mlp: Adam's step size.", metavar="X")
    overwrite: bool = option(False, "Replace an existing map.", flag="--force")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_training(self.holdout, self.learning_rate)
        if self.method != "mlp":
            self._refuse_without("--method mlp", "hidden", "epochs", "batch_size", "learning_rate")


@dataclass(frozen=True)
class ProbeOptions(Options):
    holdout: float = option(0.2, "The share of each label's keys to score on.", metavar="X")
    seed: int | None = option(0, "Seed for the split and for training.", metavar="N", lowest=0)
    epochs: int | None = option(
        None, "Passes over the keys (default: 20, or more for few keys).", metavar="N", lowest=1
    )
    batch_size: int = option(200, "Keys in each step.", metavar="N", lowest=1)
    learning_rate: float = option(0.02, "Adam's first step size.", metavar="X")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_training(self.holdout, self.learning_rate)


@dataclass(frozen=True)
class EvaluateOptions(Options):
    pairs: PathOrUrl | None = option(
        None, "Lines of two words and a rating, as in WordSim-353.", metavar="FILE"
    )
    analogies: PathOrUrl | None = option(
        None, "Lines of four words, as in word2vec's questions-words.txt.", metavar="FILE"
    )
    queries: PathOrUrl | Any = option(
        None, "A table of the queries' ids, and their texts or vectors.", metavar="FILE"
    )
    relevant: PathOrUrl | Any = option(
        None, "The documents that answer each query, as BEIR's or TREC's qrels.", metavar="FILE"
    )
    metric: str | None = option(
        None,
        "What --queries searches by (default: each table's own, else cosine; hamming for bits).",
        choices=("cosine", "dot", "l2", "hamming"),
    )
    embed: str | list[str] | None = option(
        None,
        "The model for the texts (default: the table's own). Once, or for each table.",
        metavar="MODEL",
    )
    prompt: str | list[str] | None = option(
        None,
        "The queries' prefix (default: the model's own). Once, or for each table.",
        metavar="TEXT",
    )
    map: str | list[str] | None = option(
        None,
        "The map that a table's rows went through, or ''. Once, or for each table.",
        metavar="FILE",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.queries is None) != (self.relevant is None):
            raise UsageError("--queries and --relevant need each other")
        for name in ("metric", "embed", "prompt", "map") if self.queries is None else ():
            if getattr(self, name):
                raise UsageError(f"--{name} applies to --queries, which is not given")
        if self.queries is not None and (self.pairs or self.analogies):
            raise UsageError("--queries excludes --pairs and --analogies; run them one by one")


def _check_training(holdout: float, learning_rate: float) -> None:
    if not 0 < holdout < 1:
        raise UsageError("--holdout must be a share above 0 and below 1, such as 0.1")
    if not 0 < learning_rate < math.inf:
        raise UsageError("--learning-rate must be a number above 0")
