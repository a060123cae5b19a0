"""The binary formats, gzip and wide CSV, each beside the library that people use for it."""

from pathlib import Path

import numpy as np

from scripts.benchmarks.comparing import Bench, unchecked, writer
from vecconv.api.convert import convert
from vecconv.bench.loaders import VECCONV, Loader
from vecconv.bench.subjects import Subject, examine
from vecconv.streams.compression import through_codec


def _copy_npy(source: Path, target: Path) -> None:
    np.save(target, np.load(source))


def _copy_npz(source: Path, target: Path) -> None:
    np.savez(target, **np.load(source))


def _copy_safetensors(source: Path, target: Path) -> None:
    from safetensors.numpy import load_file, save_file

    save_file(load_file(source), target)


def _copy_hdf5(source: Path, target: Path) -> None:
    import h5py

    with h5py.File(source) as old, h5py.File(target, "w") as new:
        new["train"] = old["train"][:]


def _copy_fvecs(source: Path, target: Path) -> None:
    from faiss.contrib.vecs_io import fvecs_read, fvecs_write

    fvecs_write(target, fvecs_read(source))


def _copy_fbin(source: Path, target: Path) -> None:
    shape, values = np.fromfile(source, "<u4", 2), np.fromfile(source, "<f4", offset=8)
    with target.open("wb") as file:
        shape.tofile(file)
        values.tofile(file)


def _copy_parquet(source: Path, target: Path) -> None:
    import pyarrow.parquet as pq

    # The default first tries a dictionary of the values, which only costs time.
    pq.write_table(pq.read_table(source), target, use_dictionary=False)


def _decompress(subject: Subject) -> None:
    buffer = bytearray(2 << 20)
    with subject.path.open("rb") as file, through_codec(file, "gz", "rb") as stream:
        while stream.readinto(buffer):
            pass


def _load_polars(subject: Subject):
    import polars as pl

    values = [f"d{column}" for column in range(subject.dim or 0)]
    frame = pl.read_csv(subject.path, schema={"id": pl.String} | dict.fromkeys(values, pl.Float32))
    return frame["id"].to_list(), frame[values].to_numpy(order="c")


_COPIERS = {
    "npy": ("NumPy", _copy_npy, "numpy"),
    "npz": ("NumPy", _copy_npz, "numpy"),
    "safetensors": ("safetensors", _copy_safetensors, "safetensors.numpy"),
    "hdf5": ("h5py", _copy_hdf5, "h5py"),
    "fvecs": ("FAISS", _copy_fvecs, "faiss.contrib.vecs_io"),
    "fbin": ("NumPy", _copy_fbin, "numpy"),
    "parquet": ("pyarrow", _copy_parquet, "pyarrow.parquet"),
}
_LOADERS = {
    "vec.gz": Loader("decompression alone", "peer", "nothing", _decompress, check=unchecked),
    "csv": Loader("polars", "peer", "a matrix, keys", _load_polars, imports=("polars",)),
}


def measure(bench: Bench) -> None:
    source = bench.seeded("source.vecl", 100_000, 768).path
    for suffix in (*_COPIERS, *_LOADERS):
        is_keyless = suffix in _COPIERS and suffix not in ("npz", "parquet")
        convert(source, path := bench.folder / f"table.{suffix}", drop_keys=is_keyless)
        if suffix in _LOADERS:
            bench.compare("formats", f"load `.{suffix}`", examine(path), VECCONV, _LOADERS[suffix])
        else:
            name, copy, module = _COPIERS[suffix]
            writers = (
                writer("vecconv", convert, path.name),
                writer(name, copy, path.name, imports=(module,)),
            )
            bench.compare("formats", f"convert `.{suffix}`", examine(path), *writers)
        path.unlink()
