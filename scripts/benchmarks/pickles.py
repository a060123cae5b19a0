"""1 GB from PyTorch and from gensim, and a pickled dict, beside their own libraries' loading."""

import pickle
from importlib.util import find_spec

import numpy as np

from scripts.benchmarks.comparing import Bench, writer
from vecconv.api.convert import convert
from vecconv.bench.loaders import VECCONV, Loader
from vecconv.bench.subjects import Subject, examine

# These run what a pickle names, which is safe only as this script has just written the files.


def _load_torch(subject: Subject):
    import torch

    return torch.load(subject.path).numpy()


def _load_gensim(subject: Subject):
    from gensim.models import KeyedVectors

    model = KeyedVectors.load(str(subject.path))
    return model.index_to_key, model.vectors


def _load_pickle(subject: Subject):
    with subject.path.open("rb") as file:
        return pickle.load(file)


def measure(bench: Bench) -> None:
    from gensim.models import KeyedVectors

    matrix = np.random.default_rng(0).standard_normal((bench.rows(835_000), 300), np.float32)
    keys, folder = [f"word{row}" for row in range(len(matrix))], bench.folder
    files = {}
    if find_spec("torch"):
        import torch

        torch.save(torch.from_numpy(matrix), folder / "t.pt")
        files["t.pt"] = "1 GB `.pt`", "`torch.load`", _load_torch, "torch"
    model = KeyedVectors(300)
    model.index_to_key, model.vectors = keys, matrix
    model.key_to_index = {key: row for row, key in enumerate(keys)}
    model.save(str(folder / "t.kv"))
    files["t.kv"] = "1 GB `.kv`", "`KeyedVectors.load`", _load_gensim, "gensim.models"
    some = dict(zip(keys[: bench.rows(100_000)], matrix, strict=False))
    (folder / "t.pkl").write_bytes(pickle.dumps(some))
    files["t.pkl"] = f"dict of {len(some):,} arrays", "`pickle.load`", _load_pickle, "pickle"
    del matrix, model, some
    for name, (label, peer, load, module) in files.items():
        theirs = Loader(peer, "peer", "a matrix", load, imports=(module,))
        converting = writer("vecconv", convert, "out.npy")
        subject = examine(folder / name)
        cells = bench.in_processes(subject, VECCONV, theirs).cells
        bench.note("pickles", f"load a {label}", cells["vecconv"], cells[peer])
        written = bench.in_processes(subject, converting).cells["vecconv"]
        bench.note("pickles", "convert it to `.npy`", written, cells[peer])
