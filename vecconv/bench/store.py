"""The store's jobs, each timed apart, beside NumPy's and gensim's own mapped files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from vecconv.api.load import load
from vecconv.api.open import open as open_table
from vecconv.bench.agreement import disagreement
from vecconv.bench.loaders import Loader, ours
from vecconv.bench.subjects import Subject
from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError, os_errors
from vecconv.core.temporary import temporary_folder
from vecconv.formats.registry import all_formats

LOOK_UPS = 1000
JOBS = {
    "open": "open",
    "read": "read every value",
    "look-ups": f"{LOOK_UPS:,} look-ups",
    "load": "load into memory",
}
READERS = ("vecconv", "np.load", "gensim")


def cell_name(reader: str, job: str) -> str:
    """vecconv's load is the cell that every file has."""
    return "vecconv" if (reader, job) == ("vecconv", "load") else f"{reader} {job}"


STORE_CELLS = {cell_name(reader, job) for reader in READERS for job in JOBS} - {"vecconv"}


@contextmanager
def store_loaders(subject: Subject) -> Iterator[list[Loader]]:
    """None unless the subject is a store. The peers' copies of it last as long as the block."""
    if subject.format != "vecl" or not (subject.plain and subject.rows):
        yield []
        return
    with temporary_folder() as folder:
        loaders = _jobs("vecconv", _open_ours, (subject.path,), ours)[:-1]
        try:
            loaders += _peers(subject, folder)
        except (VecconvError, MemoryError):
            loaders = []  # the file's own row will say what is wrong
        yield loaders


def _peers(subject: Subject, folder: Path) -> list[Loader]:
    table, peer = load(subject.path, dtype="float32"), partial(Loader, role="peer")
    matrix, model = folder / "copy.npy", folder / "copy.kv"
    with os_errors(str(folder), "write the peers' copies (TMPDIR says where)"):
        np.save(matrix, table.vectors)
        loaders = _jobs("np.load", _open_numpy, (matrix,), peer)
        if table.keys and len(set(table.keys)) == len(table) and find_spec("gensim"):
            from gensim.models import KeyedVectors

            vectors = KeyedVectors(table.vectors.shape[1])
            vectors.add_vectors(table.keys, table.vectors)
            vectors.save(str(model), separately=["vectors"])
            files = model, folder / "copy.kv.vectors.npy"
            loaders += _jobs("gensim", _open_gensim, files, partial(peer, imports=("gensim",)))
    return loaders


_Open = Callable[[Path, bool], Any]
"""Given a path and whether to map it."""


def _open_ours(path: Path, mapped: bool) -> Any:
    return open_table(path)


def _open_numpy(path: Path, mapped: bool) -> Any:
    return np.load(path, mmap_mode="r" if mapped else None)


def _open_gensim(path: Path, mapped: bool) -> Any:
    from gensim.models import KeyedVectors

    # A pickle, but one that this run has just written.
    return KeyedVectors.load(str(path), mmap="r" if mapped else None)


def _jobs(
    reader: str, open: _Open, files: tuple[Path, ...], loader: Callable[..., Loader]
) -> list[Loader]:
    mapped, loaded = partial(open, files[0], True), partial(open, files[0], False)
    jobs = {
        "open": ("a mapped table", partial(_uncalled, mapped), _call, _table_differs),
        "read": ("the largest value", partial(_opened, mapped), _largest, _largest_differs),
        "look-ups": ("vectors", partial(_with_queries, mapped), _look_up, _found_differs),
        "load": ("a matrix", partial(_uncalled, loaded), _call, _table_differs),
    }
    return [
        loader(
            cell_name(reader, job),
            returns=returns,
            prepare=prepare,
            run=run,
            check=check,
            files=files,
        )
        for job, (returns, prepare, run, check) in jobs.items()
    ]


def _uncalled(open: Callable[[], Any], subject: Subject) -> Callable[[], Any]:
    all_formats()
    return open


def _call(open: Callable[[], Any]) -> Any:
    return open()


def _opened(open: Callable[[], Any], subject: Subject) -> Any:
    return open()


def _matrix(table: Any) -> Array:
    return np.asarray(getattr(table, "vectors", table))


def _largest(table: Any) -> float:
    return float(_matrix(table).max())


def _random_rows(subject: Subject) -> list[int]:
    return list(np.random.default_rng(0).integers(subject.rows or 1, size=LOOK_UPS).tolist())


def _with_queries(open: Callable[[], Any], subject: Subject) -> tuple[Any, list[Any]]:
    """Keys, or row numbers for what has none."""
    table, rows, keys = open(), _random_rows(subject), open_table(subject.path).keys
    if keys is None or isinstance(table, np.ndarray):
        return getattr(table, "vectors", table), rows
    return table, [keys[row] for row in rows]


def _look_up(given: tuple[Any, list[Any]]) -> list[Array]:
    table, queries = given
    return [np.array(table[query]) for query in queries]  # copied, so that its page is read


def _table_differs(table: Any, subject: Subject) -> str | None:
    return disagreement(_matrix(table), replace(subject, has_keys=False))


def _largest_differs(largest: float, subject: Subject) -> str | None:
    wanted = load(subject.path, dtype="float32").vectors.max()
    return None if np.array_equal(np.float32(largest), wanted, equal_nan=True) else "another value"


def _found_differs(found: list[Array], subject: Subject) -> str | None:
    table, rows = load(subject.path, dtype="float32"), _random_rows(subject)
    # A repeated key gives its first row, where a row number gives its own.
    by_key = table.vectors[rows] if table.keys is None else table[[table.keys[r] for r in rows]]
    same = (
        np.array_equal(np.array(found, np.float32), wanted, equal_nan=True)
        for wanted in (by_key, table.vectors[rows])
    )
    return None if any(same) else "other values"
