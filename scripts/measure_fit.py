"""Measure `vecconv fit` on two models' token tables, and its MLP beside scikit-learn's.

    python scripts/measure_fit.py [--only accuracy|speed] [--runs R] [--source A --target B]

The default models are fetched from the Hugging Face hub; A and B may be any local tables.
The exit status is 1 if mlp does not beat least squares, or its epoch is slower than scikit-learn's.
"""

import argparse
import os
import re
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median

import numpy as np
import sklearn
from huggingface_hub import snapshot_download
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

import vecconv
from vecconv.analysis.examples import no_progress
from vecconv.analysis.map_fitting import FitReport
from vecconv.analysis.map_methods import Network
from vecconv.analysis.map_pairs import Pairs
from vecconv.analysis.map_scores import Scores, score
from vecconv.bench.machine import describe_machine, machine_text
from vecconv.core.analysis_options import FitOptions
from vecconv.core.batch import Array
from vecconv.numeric.space_map import SpaceMap

MODEL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
DEFAULTS = FitOptions(method="mlp")


def token_pairs(*names: str) -> Pairs:
    source, target = (
        vecconv.load(n if os.path.exists(n) else snapshot_download(n, allow_patterns=MODEL_FILES))
        for n in names
    )
    keys = [key for key in source if key in target and not re.fullmatch(r"\[.+\]", key)]
    return Pairs(source[keys], target[keys], np.arange(len(keys)))


def peer(epochs: int) -> MLPRegressor:
    return MLPRegressor(
        hidden_layer_sizes=(DEFAULTS.hidden,),
        batch_size=DEFAULTS.batch_size,
        max_iter=epochs,
        random_state=DEFAULTS.seed,
    )


def centred(values: Array) -> Array:
    return values - values.mean(axis=0)


def fitted(pairs: Pairs) -> dict[str, FitReport]:
    with tempfile.TemporaryDirectory() as folder:
        tables = Path(folder, "source.npy"), Path(folder, "target.npy")
        vecconv.save(tables[0], pairs.x)
        vecconv.save(tables[1], pairs.y)
        return {
            method: vecconv.fit(*tables, Path(folder, method), method=method)
            for method in ("procrustes", "linear", "mlp")
        }


def peer_scores(pairs: Pairs, kept: Pairs, held: Array) -> Scores:
    model = peer(10).fit(centred(kept.x), centred(kept.y))
    centre = kept.y.mean(axis=0, dtype=np.float64)
    as_map = SpaceMap(
        centre=kept.x.mean(axis=0, dtype=np.float64),
        weight=np.zeros((kept.x.shape[1], len(centre))),
        bias=centre + model.intercepts_[1],
        hidden_weight=model.coefs_[0],
        hidden_bias=model.intercepts_[0],
        output_weight=model.coefs_[1],
    )
    return score(as_map, pairs, held, centre, DEFAULTS.seed)


def measure_accuracy(pairs: Pairs, kept: Pairs, held: Array) -> bool:
    reports = fitted(pairs)
    rows = {"baseline (mean)": reports["linear"].baseline}
    for name, report in reports.items():
        rows[name if report.epochs is None else f"{name}, {report.epochs} epochs"] = report.scores
    rows["scikit-learn's MLP, 10 epochs"] = peer_scores(pairs, kept, held)
    print("\n| method | MSE | mean cosine | centred P@1 | raw P@1 |\n|---|---|---|---|---|")
    for name, scores in rows.items():
        shares = scores.mean_cosine, scores.precision_at_1, scores.raw_precision_at_1
        print(f"| {name} | {scores.mse:#.4g} |", *(f"{share:.3f} |" for share in shares))
    return reports["mlp"].scores.mse < reports["linear"].scores.mse


def measure_speed(kept: Pairs, runs: int) -> bool:
    ours, theirs, x, y = Network(kept, DEFAULTS), peer(1), centred(kept.x), centred(kept.y)
    jobs = {
        "vecconv": lambda: ours.run_epoch(no_progress, None),
        "scikit-learn": lambda: theirs.partial_fit(x, y),
    }
    wall: dict[str, list[float]] = {name: [] for name in jobs}
    cpu: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values():
        job()  # the first epoch allocates the buffers
    # In turns, so that a busy spell of the machine falls on both.
    for name, job in [*jobs.items()] * runs:
        started, used = time.perf_counter(), time.process_time()
        job()
        wall[name].append(time.perf_counter() - started)
        cpu[name].append(time.process_time() - used)
    print(f"\n| one epoch, median of {runs} | seconds | range | CPU seconds |\n|---|---|---|---|")
    for name, times in wall.items():
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(f"| {name} | {median(times):.2f} | {spread} | {median(cpu[name]):.2f} |")
    return median(wall["vecconv"]) <= median(wall["scikit-learn"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--source", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--target", default="google-bert/bert-base-uncased")
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    pairs = token_pairs(arguments.source, arguments.target)
    kept, held = pairs.split(DEFAULTS.holdout, np.random.default_rng(DEFAULTS.seed))
    print(f"{machine_text(describe_machine())}, scikit-learn {sklearn.__version__}")
    print(f"{len(pairs):,} pairs, {len(held):,} held out, {kept.x.shape[1]} to {kept.y.shape[1]}")
    accurate = arguments.only == "speed" or measure_accuracy(pairs, kept, held)
    quick = arguments.only == "accuracy" or measure_speed(kept, arguments.runs)
    return 0 if accurate and quick else 1


if __name__ == "__main__":
    sys.exit(main())
