"""Steps and analyses, each beside the few lines that would replace it, in the current folder."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from uuid import UUID

import faiss
import numpy as np
import polars as pl
from scipy.linalg import orthogonal_procrustes
from sklearn.linear_model import LogisticRegression

import vecconv

_ROWS, _QUERIES = "rows.parquet", 500


def write_inputs(frame: pl.DataFrame) -> None:
    """Rows with UUIDs, in 20 classes, whose variance falls off as that of real embeddings does."""
    random, (count, dim) = np.random.default_rng(0), _matrix(frame).shape
    noise, classes = partial(random.standard_normal, dtype="f4"), random.integers(0, 20, count)
    x = noise((count, dim)) / np.arange(1, dim + 1, dtype="f4") ** 0.5
    x = _units(x + 0.15 * noise((20, dim))[classes])
    x[count // 6 :: 50] = x[: len(x[count // 6 :: 50])]
    ids = [str(UUID(bytes=random.bytes(16))) for _ in x]
    frame = frame.with_columns(id=pl.Series(ids), embedding=pl.Series(x), label=classes)
    for name, rows in {
        _ROWS: frame,
        "bare.parquet": frame.select("id", "embedding"),
        "texts.parquet": frame.drop("embedding").sample(fraction=1, shuffle=True, seed=0),
        "repeats.parquet": pl.concat([frame, frame[::20]]),
        "third.parquet": frame[: count // 3],
        "queries.parquet": frame[:_QUERIES].select("id", "embedding"),
    }.items():
        rows.write_parquet(name, compression="snappy", row_group_size=10_000)
    Path("keys.txt").write_text("\n".join(ids[::-10]))
    Path("qrels.txt").write_text("".join(f"{key} 0 {key} 1\n" for key in ids[:_QUERIES]))
    np.save("x.npy", x := x[: count // 6])
    np.save("y.npy", x @ noise((dim, dim)) / dim**0.5 + 0.03 * noise(x.shape))


def _matrix(frame: pl.DataFrame):
    return frame["embedding"].cast(pl.Array(pl.Float32, len(frame["embedding"][0]))).to_numpy()


def _units(x):
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def _top(scores, count=10):
    return np.argpartition(scores, -count)[..., -count:]


def _ours(source: str, **options) -> str:
    return vecconv.convert(source, "ours.parquet", overwrite=True, **options).target


def _written(rows) -> str:
    rows.lazy().sink_parquet("theirs.parquet", compression="snappy")
    with open("theirs.parquet", "rb+") as file:
        os.fsync(file.fileno())
    return file.name


def _same_files(ours: str, theirs: str) -> bool:
    a, b = pl.read_parquet(ours), pl.read_parquet(theirs)
    same = a.drop("embedding").equals(b.select(a.columns).drop("embedding"))
    return same and np.allclose(*(np.linalg.norm(_matrix(f), axis=1) for f in (a, b)), rtol=0.01)


def _as_long(ours: str, theirs: str) -> bool:
    return pl.read_parquet(ours).shape == pl.read_parquet(theirs).shape


def _joined(left: pl.LazyFrame, right: str) -> str:
    return _written(left.join(pl.scan_parquet(right), on="id", maintain_order="left"))


def _pca() -> str:
    x = _matrix(frame := pl.read_parquet(_ROWS))
    x = x - x.mean(axis=0)
    return _written(frame.with_columns(embedding=x @ np.linalg.eigh(x.T @ x)[1][:, :-65:-1]))


def _near_duplicates() -> str:
    x, kept = _units(_matrix(frame := pl.read_parquet("third.parquet"))), []
    for at in range(0, len(x), 1024):
        cosines = x[at : at + 1024] @ x[: at + 1024].T
        cosines[:, at:] = np.tril(cosines[:, at:], -1)
        kept.append(cosines.max(axis=1) < 0.98)
    return _written(frame.filter(np.concatenate(kept)))


def _check() -> int:
    x = _matrix(frame := pl.read_parquet(_ROWS))
    np.histogram(np.linalg.norm(x, axis=1).astype(float)), frame["id"].n_unique()
    np.linalg.eigvalsh(np.cov(x[:2000].T))
    return len(x) - len({row.tobytes() for row in x})


def _evaluate() -> float:
    x, queries = (
        _units(_matrix(pl.read_parquet(name, columns=["embedding"])))
        for name in (_ROWS, "queries.parquet")
    )
    return (_top(queries @ x.T) == np.arange(len(queries))[:, None]).any(axis=1).mean()


def _similar(query) -> set[str]:
    rows = pl.scan_parquet(_ROWS).filter(pl.col("metadata").struct["page"] < 30)
    frame = rows.select("id", "embedding").collect()
    return set(frame["id"][_top(_units(_matrix(frame)) @ query)])


def _probe() -> float:
    x = _matrix(frame := pl.read_parquet("third.parquet", columns=["embedding", "label"]))
    x, y, cut = (x - x.mean(axis=0)) / x.std(), frame["label"].to_numpy(), len(x) * 4 // 5
    return LogisticRegression().fit(x[:cut], y[:cut]).score(x[cut:], y[cut:])


def _fit(solve, scores: bool) -> float | None:
    """Precision@1 by CSLS of a tenth that is held out, if asked for."""
    x, y = np.load("x.npy"), np.load("y.npy")
    np.save("map.npy", solve(x - x.mean(axis=0), y - y.mean(axis=0))[0])
    if not scores:
        return None
    a, b = x[(held := len(x) // 10) :], y[held:]
    mapped = (x - a.mean(axis=0)) @ solve(a - a.mean(axis=0), b - b.mean(axis=0))[0]
    mapped, y = _units(mapped + b.mean(axis=0)), _units(y)
    parts = np.array_split(y, len(y) // 1024 + 1)
    hubness = np.concatenate([np.partition(p @ mapped.T, -10)[:, -10:].mean(1) for p in parts])
    return np.mean((2 * mapped[:held] @ y.T - hubness).argmax(axis=1) == np.arange(held))


def _our_fit(method: str) -> float:
    found = vecconv.fit("x.npy", "y.npy", "map", method=method, overwrite=True)
    return found.search.csls_precision_at_1


def _shrink() -> list[float]:
    x = np.load("x.npy")
    centred, dim, scales = x - x.mean(axis=0), x.shape[1], np.abs(x).max(axis=1, keepdims=True)
    rotated = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    (quantiser := faiss.ProductQuantizer(dim, dim // 8, 8)).cp.min_points_per_centroid = 1
    tables = [x, x.astype("f2"), np.rint(x / scales * 127), np.sign(x)]
    tables += [rows[:, : dim // share] for rows in (x, rotated) for share in (2, 4)]
    if len(x) >= 256:
        quantiser.train(x)
        tables.append(quantiser.decode(quantiser.compute_codes(x)))
    wanted, *found = (_top(u[:1000] @ u.T, 11) for u in (_units(t.astype("f4")) for t in tables))
    return [((f[:, :, None] == wanted[:, None]).sum() / len(f) - 1) / 10 for f in found]


def _close(ours, theirs) -> bool:
    """Scores on other samples of the rows."""
    return theirs is None or np.allclose(ours, theirs, atol=0.15)


def jobs() -> Iterator[tuple]:
    """Each job's name, its input, the peer's name, our call, the peer's, and whether they agree."""
    scan, keys = pl.scan_parquet, pl.scan_csv("keys.txt", has_header=False, new_columns=["id"])
    for job, source, options, peer in (
        ("no step", _ROWS, {}, lambda: _written(scan(_ROWS))),
        (
            "`--rename`",
            _ROWS,
            {"rename": {"text": "body"}},
            lambda: _written(scan(_ROWS).rename({"text": "body"})),
        ),
        (
            "`--join`",
            "bare.parquet",
            {"join": "texts.parquet"},
            lambda: _joined(scan("bare.parquet"), "texts.parquet"),
        ),
        ("`--select` of a tenth", _ROWS, {"select": "keys.txt"}, lambda: _joined(keys, _ROWS)),
        (
            "`--duplicates first`",
            "repeats.parquet",
            {"duplicates": "first"},
            lambda: _written(
                scan("repeats.parquet").unique("id", keep="first", maintain_order=True)
            ),
        ),
        (
            "`--sample 10`",
            _ROWS,
            {"sample": 10},
            lambda: _written(pl.read_parquet(_ROWS).sample(10)),
        ),
        ("`--pca 64`", _ROWS, {"pca": 64}, _pca),
        ("`--near-duplicates 0.98`", "third.parquet", {"near_duplicates": 0.98}, _near_duplicates),
    ):
        name = "polars, NumPy" if peer in (_pca, _near_duplicates) else "polars"
        agree = _as_long if "sample" in options else _same_files
        yield f"convert with {job}", source, name, partial(_ours, source, **options), peer, agree

    query, asked = np.load("x.npy")[0], {"queries": "queries.parquet", "relevant": "qrels.txt"}
    for job, ours, peer in (
        (
            "`inspect --check`",
            lambda: vecconv.inspect(_ROWS, check=True).check.repeated_rows,
            _check,
        ),
        (
            "`evaluate --queries`",
            lambda: vecconv.evaluate(_ROWS, **asked).tables[0].recall_at_10,
            _evaluate,
        ),
        (
            "`similar --where`",
            lambda: {
                key for key, _ in vecconv.open(_ROWS).similar(query, where="metadata.page < 30")
            },
            partial(_similar, query),
        ),
    ):
        yield job, _ROWS, "polars, NumPy", ours, peer, lambda a, b: a == b

    def probed() -> float:
        return vecconv.probe("third.parquet", "label").files[0].accuracy

    def shrunk() -> list[float]:
        return [way.recall for way in vecconv.shrink("x.npy").ways]

    yield "`probe`", "third.parquet", "scikit-learn", probed, _probe, _close
    yield "`shrink`", "x.npy", "NumPy, FAISS", shrunk, _shrink, _close
    for method, solve, name, scores in (
        ("linear", np.linalg.lstsq, "NumPy", True),
        ("procrustes", orthogonal_procrustes, "SciPy", True),
        ("procrustes", orthogonal_procrustes, "SciPy, the map without scores", False),
    ):
        ours, peer = partial(_our_fit, method), partial(_fit, solve, scores)
        yield f"`fit --method {method}`", "x.npy", name, ours, peer, _close
