"""--binarize, --pca, and int8 with one scale."""

from dataclasses import replace

import faiss
import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.decomposition import PCA

import vecconv
from tests.support import any_warnings, command, random_table, refusal, warns

KEYS, NOISE = random_table(300, 24)
VECTORS = NOISE * np.linspace(3, 0.2, 24, dtype=np.float32) + 0.25
BITS = np.packbits(VECTORS > 0, axis=1)


@pytest.fixture
def source(tmp_path):
    vecconv.save(tmp_path / "in.vecl", VECTORS, KEYS)
    return tmp_path / "in.vecl"


def hamming_neighbours(row, top):
    distances = np.unpackbits(BITS ^ BITS[row], axis=1).sum(axis=1)
    order = [n for n in np.argsort(distances, kind="stable") if n != row][:top]
    return [(KEYS[n], distances[n]) for n in order]


@pytest.mark.parametrize(
    "name",
    ["vecl", "parquet", "arrow", "safetensors", "faiss", "npy", "bvecs", "vec", "csv", "bin"],
)
def test_bits_in_any_format_are_searched_by_hamming_distance(source, tmp_path, name):
    out = tmp_path / f"out.{name}"
    assert vecconv.convert(source, out, binarize=True, verify=True).bits == 24
    table = vecconv.open(out)
    assert np.array_equal(table.vectors, BITS)
    assert not table.metadata
    says_so = name in ("vecl", "parquet", "arrow", "safetensors", "faiss")
    metric = {} if says_so else {"metric": "hamming"}
    assert table.similar(KEYS[5], 7, **metric) == hamming_neighbours(5, 7)
    found = vecconv.diff(source, out, recall=5)
    exact = vecconv.load(source)
    kept = [
        {k for k, _ in exact.similar(key, 5)} & {k for k, _ in hamming_neighbours(row, 5)}
        for row, key in enumerate(KEYS)
    ]
    assert found.recall == sum(map(len, kept)) / 1500
    assert found.recall_metrics == ("cosine", "hamming")


def test_faiss_searches_the_bits(source, tmp_path):
    for number, index in enumerate((None, "BHNSW16")):
        vecconv.convert(source, out := tmp_path / f"{number}.faiss", binarize=True, index=index)
        distances, rows = faiss.read_index_binary(str(out)).search(BITS[7:8], 1)
        assert (distances[0, 0], rows[0, 0]) == (0, 7)
    assert "BFlat" in refusal(
        vecconv.convert, source, tmp_path / "o.faiss", binarize=True, index="HNSW32"
    )


def test_bytes_that_are_no_bits_still_go_by_cosine(tmp_path):
    np.save(tmp_path / "a.npy", sift := np.abs(VECTORS * 9).astype(np.uint8))
    np.save(tmp_path / "b.npy", sift[:, :3])
    assert vecconv.diff(tmp_path / "a.npy", tmp_path / "b.npy", recall=3).recall_metrics == (
        "cosine",
        "cosine",
    )


def test_bits_of_any_width_and_what_has_no_sign(tmp_path):
    vecconv.save(path := tmp_path / "t.vecl", np.float32([[0, -0.0, 1e-40, -1, 5]]), binarize=True)
    assert vecconv.load(path).vectors.tolist() == [[0b00101000]]
    assert "bits already" in refusal(vecconv.load, path, binarize=True)
    assert "excludes --dtype" in refusal(vecconv.load, path, binarize=True, dtype="float16")
    with any_warnings():
        assert "row 2: NaN" in refusal(
            vecconv.save, tmp_path / "o.npy", [[1], [np.nan]], binarize=True
        )


@pytest.mark.parametrize("offset", [0, 1e4])
def test_pca_is_scikit_learns(tmp_path, offset):
    vectors = np.tile(VECTORS.astype(np.float64), (40, 1)) + offset
    vectors[6000:] *= 1 + 1e-5
    report = vecconv.save(tmp_path / "o.npy", vectors, pca=6)
    oracle = PCA(6, svd_solver="full").fit(vectors)
    assert np.allclose(
        np.load(tmp_path / "o.npy"), oracle.transform(vectors), atol=2e-3 if offset else 1e-5
    )
    assert report.kept_variance == pytest.approx(oracle.explained_variance_ratio_.sum())


def test_the_map_does_the_same_to_queries(source, tmp_path):
    saved = tmp_path / "pca.safetensors"
    done = command(
        "convert", source, tmp_path / "o.vecl", "--pca", 6, "--map-out", saved, text=True
    )
    assert "% of the variance kept" in done.stderr
    whole = vecconv.load(tmp_path / "o.vecl").vectors
    assert np.array_equal(vecconv.load(source, map=saved, limit=9).vectors, whole[:9])
    assert "--force" in refusal(vecconv.load, source, pca=6, map_out=saved)
    assert np.array_equal(vecconv.load(source, pca=6, map_out=saved, overwrite=True).vectors, whole)


def test_a_failed_run_leaves_no_map(source, tmp_path):
    saved = tmp_path / "pca.safetensors"
    assert "needs 6 rows" in refusal(vecconv.load, source, pca=6, limit=3, map_out=saved)
    assert "more than the 24" in refusal(vecconv.load, source, pca=25, map_out=saved)
    assert "ivecs" not in refusal(
        vecconv.convert, source, tmp_path / "o.ibin", pca=6, map_out=saved
    )
    assert not saved.exists()


SCALE = np.float32(np.abs(VECTORS).max() / 127)
CODES = np.rint(VECTORS / SCALE).astype(np.int8)


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_one_scale_is_recorded_and_applied(source, tmp_path, name):
    report = vecconv.convert(source, out := tmp_path / f"o.{name}", dtype="int8", verify=True)
    assert report.scale == SCALE
    assert report.largest_error == pytest.approx(np.abs(CODES * SCALE - VECTORS).max())
    for read in (vecconv.load, vecconv.open):
        assert np.array_equal(read(out).vectors, CODES * SCALE)
    if name == "parquet":
        stored = pq.read_table(out)
        assert stored["embedding"].to_pylist() == CODES.tolist()
        assert np.float32(stored.schema.metadata[b"vecconv.scale"]) == SCALE


@pytest.mark.parametrize("name", ["npy", "i8bin", "vec"])
def test_a_scale_that_has_no_place_goes_beside(source, tmp_path, name):
    vecconv.convert(source, out := tmp_path / f"o.{name}", dtype="int8", verify=True)
    assert np.array_equal(vecconv.load(out).vectors, CODES.astype(np.float32) * np.float32(SCALE))


def test_what_one_scale_cannot_hold(tmp_path):
    with any_warnings():
        problem = refusal(vecconv.save, tmp_path / "o.npy", [[1.0], [np.inf]], dtype="int8")
    assert "row 2: int8 cannot hold the value inf" in problem


@pytest.fixture
def bits(source, tmp_path):
    vecconv.convert(source, tmp_path / "bits.vecl", binarize=True)
    return tmp_path / "bits.vecl"


def nearest_scores(table):
    return [score for _, score in table.similar(KEYS[0], 3)]


@pytest.mark.parametrize(
    "step",
    [
        {"near_duplicates": 0.9},
        {"pca": 2},
        {"normalize": True},
        {"select": KEYS[:2], "missing": "mean"},
    ],
)
def test_the_bytes_of_bits_are_not_computed_with(source, bits, step):
    assert "holds packed bits" in refusal(vecconv.load, bits, **step)
    with any_warnings():
        assert vecconv.load(source, binarize=True, **step).vectors.dtype == np.uint8


def test_bits_stay_bits_when_cut_exported_or_added_to(source, bits, tmp_path):
    wanted = nearest_scores(vecconv.load(source, dim=16, binarize=True))
    assert nearest_scores(vecconv.load(bits, dim=2)) == wanted
    table = vecconv.load(bits)
    for number, frame in enumerate([table.to_arrow(), table.to_pandas()]):
        vecconv.save(again := tmp_path / f"{number}.parquet", frame)
        assert nearest_scores(vecconv.load(again)) == nearest_scores(table)
    vecconv.save(bits, ~BITS[:1], ["opposite"], append=True)
    assert nearest_scores(vecconv.load(bits)) == nearest_scores(table)


def test_bits_are_not_mixed_with_other_rows(source, bits, tmp_path):
    vecconv.convert(source, floats := tmp_path / "floats.vecl", dim=3)
    vecconv.convert(source, fewer := tmp_path / "fewer.vecl", dim=20, binarize=True)
    assert "24 bits to rows of float32" in refusal(vecconv.convert, bits, floats, append=True)
    assert "20 bits to rows of 24 bits" in refusal(vecconv.convert, fewer, bits, append=True)
    assert "rows of 20 bits" in refusal(vecconv.load, [bits, fewer])
    vecconv.save(plain := tmp_path / "plain.vecl", BITS[:1], ["other"])
    with warns("only some of the shards"):
        assert nearest_scores(vecconv.load([bits, plain]))[0] <= 1


def test_bits_are_scored_as_signs(bits, file, tmp_path):
    vecconv.save(signs := tmp_path / "signs.vecl", np.sign(VECTORS), KEYS)
    wanted = np.mean(np.sign(VECTORS[0]) * np.sign(VECTORS[1]))
    assert vecconv.load(bits).similarity(*KEYS[:2]) == pytest.approx(wanted)
    pairs = file("".join(f"{KEYS[n]}\t{KEYS[n + 1]}\t{n}\n" for n in range(30)), "pairs.tsv")
    found, oracle = vecconv.evaluate([bits, signs], pairs=pairs).tables
    assert found.pearson == pytest.approx(oracle.pearson)
    labels = file(
        "".join(f"{k}\t{v[23] > 0}\n" for k, v in zip(KEYS, VECTORS, strict=True)), "l.tsv"
    )
    found, oracle = vecconv.probe([bits, signs], labels).files
    assert replace(found, file=oracle.file) == oracle


def test_an_arrow_table_brings_its_scale_to_save(source, tmp_path):
    vecconv.convert(source, small := tmp_path / "small.parquet", dtype="int8")
    vecconv.save(tmp_path / "o.vecl", pq.read_table(small), dtype="float32")
    assert np.array_equal(vecconv.load(tmp_path / "o.vecl").vectors, vecconv.load(small).vectors)


def test_rows_are_appended_by_the_saved_axes_and_never_by_their_own(source, tmp_path):
    store, axes = tmp_path / "store.vecl", tmp_path / "pca.safetensors"
    vecconv.convert(source, store, pca=4, map_out=axes)
    assert "with --map" in refusal(vecconv.save, store, VECTORS[:9], KEYS[:9], pca=4, append=True)
    vecconv.save(store, VECTORS[:1], ["twin"], map=axes, append=True)
    assert np.array_equal(*vecconv.load(store)[[KEYS[0], "twin"]])
