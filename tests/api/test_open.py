import pickle

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, any_warnings, assert_table, random_table, refusal
from vecconv.core.lazy_rows import LazyRows
from vecconv.core.source import Source


@pytest.fixture
def store(tmp_path):
    vecconv.save(tmp_path / "a.vecl", VALUES, KEYS)
    return tmp_path / "a.vecl"


def test_a_mapped_table_is_a_read_only_view(store):
    vectors = vecconv.open(store).vectors
    assert (vectors.flags.writeable, vectors.flags.owndata) == (False, False)
    assert vectors.ctypes.data % 64 == 0


def test_opening_and_one_look_up_read_a_few_bytes(tmp_path, monkeypatch):
    keys, vectors = random_table(50_000, 8)
    vecconv.save(tmp_path / "a.vecl", vectors, keys)
    counts, read_some = [], Source._read_some
    monkeypatch.setattr(Source, "_read_some", lambda *a: counts.append(read_some(*a)) or counts[-1])
    assert np.array_equal(vecconv.open(tmp_path / "a.vecl", access="seek")[keys[777]], vectors[777])
    assert 0 < sum(counts) < 8192


def test_what_cannot_be_mapped_is_loaded(file, tmp_path, store):
    assert_table(vecconv.open(file(WORD2VEC)))
    vecconv.convert(store, tmp_path / "a.vecl.gz")
    assert_table(vecconv.open(tmp_path / "a.vecl.gz"))
    assert_table(vecconv.open(store, limit=2, dtype="float64"), KEYS[:2], VALUES[:2].astype(float))
    assert "did you mean mmap" in refusal(vecconv.open, store, access="map")


def test_a_key_file_serves_a_mapped_table(tmp_path, file):
    vecconv.save(path := tmp_path / "a.vecl", VALUES)
    table = vecconv.open(path, keys_file=file("\n".join(KEYS) + "\n\n"))
    assert_table(table)
    pickled = pickle.dumps(table)
    assert "3 rows, but in.txt has 1 key" in refusal(vecconv.open, path, keys_file=file("a\n"))
    file("x\ny\nz\n")
    assert "has changed" in refusal(pickle.loads, pickled)


def test_it_pickles_as_its_path_until_the_file_changes(tmp_path, monkeypatch):
    keys, vectors = random_table(2000, 50)
    monkeypatch.chdir(tmp_path)
    vecconv.save("a.vecl", vectors, keys)
    pickled = pickle.dumps(vecconv.open("a.vecl", access="seek"))
    monkeypatch.chdir("/")
    assert len(pickled) < 2000
    assert_table(pickle.loads(pickled), keys, vectors)
    vecconv.save(tmp_path / "a.vecl", -vectors, keys, overwrite=True)
    assert "has changed" in refusal(pickle.loads, pickled)


@pytest.mark.parametrize(
    "index",
    [1, -3, slice(None, None, -2), [2, 0], [[0], [1]], [True, False, True], ..., (1, 2), (..., 0),
     ([0, 2], [1, 1]), (slice(1, None), [0, 2]), (1, slice(2))],
)  # fmt: skip
def test_lazy_rows_index_like_an_array(index):
    lazy = LazyRows(VALUES.shape, VALUES.dtype, VALUES.__getitem__)
    assert np.array_equal(lazy[index], VALUES[index])
    with pytest.raises(IndexError):
        lazy[3]


@pytest.mark.parametrize("metric", ["cosine", "dot", "l2"])
def test_similar_is_the_exact_answer(tmp_path, metric):
    keys, vectors = random_table(3000, 400)
    vecconv.save(tmp_path / "a.vecl", vectors, keys)
    wide, query = vectors.astype(float), vectors[9].astype(float)
    scores = {
        "cosine": wide @ query / np.linalg.norm(wide, axis=1) / np.linalg.norm(query),
        "dot": wide @ query,
        "l2": np.linalg.norm(wide - query, axis=1),
    }[metric]
    order = np.argsort(scores if metric == "l2" else -scores)[:8]
    wanted = [(keys[row], pytest.approx(scores[row], rel=1e-12)) for row in order]
    table = vecconv.open(tmp_path / "a.vecl", access="chunked")
    assert table.similar(vectors[9], 8, metric) == wanted
    assert table.similar(keys[9], 7, metric) == wanted[1:]


def test_similar_with_zeros_nan_ties_and_extremes(file):
    text = "q 1 0\nzero 0 0\nnan nan 1\nbig 3e38 0\nsmall 1e-40 0\naway -1 0\n"
    with any_warnings():
        table = vecconv.load(file(text))
    assert table.similar("q", 99) == [("big", 1), ("small", 1), ("zero", 0), ("away", -1)]
    assert "zero vector" in refusal(table.similar, "zero")
    assert table.similar("zero", 1, "l2")[0][0] == "small"
    assert "NaN" in refusal(table.similar, "nan")
    assert "vector of 2 values, found shape (3,)" in refusal(table.similar, [1, 2, 3])
    assert "no key 'x'" in refusal(table.similar, "x")


def test_get_and_similar_commands(cli, store):
    assert cli("get", store, "山", "--row", 0) == (
        0,
        "山\t-2.5 3.0 0.125\noak\t0.5 -1.25 2.0\n",
        "",
    )
    assert cli("similar", store, "oak", "--top", 1, "--metric", "dot") == (0, "élm\t-1.0625\n", "")
    assert cli("similar", store, "--row", 0)[1] == cli("similar", store, "oak")[1]
    assert cli("get", store, "oak", "ash") == (1, "", f"error: {store} has no key 'ash'\n")
    assert "has no row 3: it has 3 rows" in cli("get", store, "--row", 3)[2]
    assert cli("get", store)[0] == cli("similar", store)[0] == 2


def test_the_keys_of_an_opened_table_serve_as_a_list_does(store):
    table = vecconv.open(store)
    for keys in (table.keys, table, dict.fromkeys(KEYS).keys(), iter(KEYS)):
        assert np.array_equal(table[keys], VALUES)
    assert pickle.loads(pickle.dumps(table.keys)) == KEYS
    assert (table.keys.index("山"), table.keys.index("山", 1, 3)) == (2, 2)
    for arguments in (("ash",), (3,), ("oak", 1)):
        with pytest.raises(ValueError):  # noqa: PT011
            table.keys.index(*arguments)
