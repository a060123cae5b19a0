"""`vecconv fit` from all-MiniLM-L6-v2's token table to BERT's, which are fetched from the hub."""

import re
import warnings

import numpy as np
from huggingface_hub import snapshot_download
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import vecconv
from scripts.benchmarks.comparing import Bench
from vecconv.analysis.map_methods import Network
from vecconv.analysis.map_pairs import Pairs
from vecconv.core.analysis_options import FitOptions
from vecconv.core.progress import report_stage

_MODELS = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def token_pairs(bench: Bench) -> Pairs:
    source, target = (vecconv.load(snapshot_download(n, allow_patterns=_FILES)) for n in _MODELS)
    keys = [key for key in source if key in target and not re.fullmatch(r"\[.+\]", key)]
    keys = keys[: bench.rows(len(keys), least=100)]
    return Pairs(source[keys], target[keys], np.arange(len(keys)))


def measure(bench: Bench) -> None:
    pairs, rows = token_pairs(bench), []
    vecconv.save(source := bench.folder / "source.npy", pairs.x)
    vecconv.save(target := bench.folder / "target.npy", pairs.y)
    for method in ("procrustes", "linear", "mlp"):
        found = vecconv.fit(source, target, bench.folder / method, method=method)
        shares = found.search.precision_at_1, found.search.csls_precision_at_1
        figures = [f"{share:.3f}" for share in (*shares, found.scores.mean_cosine)]
        rows.append([f"`{method}`", *figures, f"{found.scores.mse:#.4g}"])
    headings = ["method", "precision@1 by cosine", "by CSLS", "mean cosine", "mean squared error"]
    bench.tables["fit"] = {"headings": headings, "rows": rows}

    warnings.simplefilter("ignore", ConvergenceWarning)
    options = FitOptions(method="mlp")
    kept = pairs.split(options.holdout, np.random.default_rng(options.seed))[0]
    ours, x, y = Network(kept, options), kept.x - kept.x.mean(0), kept.y - kept.y.mean(0)
    theirs = MLPRegressor(hidden_layer_sizes=(options.hidden,), batch_size=options.batch_size)
    jobs = {
        "vecconv": lambda: ours.run_epoch(report_stage, None),
        "scikit-learn's `MLPRegressor`": lambda: theirs.partial_fit(x, y),
    }
    bench.in_turns(jobs, 1)  # the first epoch allocates the buffers
    bench.note("training", "one epoch of `mlp`", *bench.in_turns(jobs, bench.runs).values())
