import copy
import json
import pickle

import numpy as np
import pytest

import vecconv
from tests.support import any_warnings, random_table, refusal, warns
from vecconv.api import searched_matrix

KEYS, ROWS = random_table(500, 12)
QUERIES = random_table(30, 12, 1)[1]
BY_L2 = np.linalg.norm(QUERIES[:, None].astype(float) - ROWS, axis=2).argsort()


@pytest.fixture
def store(tmp_path):
    vecconv.save(tmp_path / "a.vecl", ROWS, KEYS, columns={"n": list(range(500))})
    return tmp_path / "a.vecl"


@pytest.fixture
def table(store):
    return vecconv.load(store)


@pytest.fixture
def keyed():
    vectors = pytest.importorskip("gensim.models").KeyedVectors(12)
    vectors.add_vectors(KEYS, ROWS)
    return vectors


def close_to(pairs):
    return [(key, pytest.approx(score, abs=1e-6)) for key, score in pairs]


@pytest.mark.parametrize(("metric", "index"), [("dot", "IndexFlatIP"), ("l2", "IndexFlatL2")])
def test_search_finds_what_faiss_finds(store, metric, index):
    flat = getattr(pytest.importorskip("faiss"), index)(12)
    flat.add(ROWS)
    scores, rows = flat.search(QUERIES, 10)
    found = vecconv.open(store, access="seek").search(QUERIES, metric=metric)
    assert np.array_equal(found.rows, rows)
    np.testing.assert_allclose(found.scores ** (2 if metric == "l2" else 1), scores, rtol=1e-4)


def test_what_search_takes(table):
    assert table.search(table, 1).rows[:, 0].tolist() == list(range(500))
    assert table.search(ROWS[7].tolist(), top=10**9).rows.shape == (1, 500)
    assert table.search(QUERIES[:0]).scores.shape == (0, 10)
    assert "12 values each, found shape (30, 3)" in refusal(table.search, QUERIES[:, :3])
    assert "pass table[keys]" in refusal(table.search, KEYS[:2])
    assert table.search(table[KEYS[:2]], 1).rows.tolist() == [[0], [1]]
    assert "query 1 (from 0) is a zero vector" in refusal(table.search, ROWS[:2] * [[1], [0]])
    assert "query 0 (from 0) has NaN" in refusal(table.search, ROWS[:2] * np.nan, metric="l2")
    assert "values are float32" in refusal(table.search, ROWS, metric="hamming")


def test_hamming(tmp_path, cli):
    vecconv.save(path := tmp_path / "a.npy", np.uint8([[0, 0], [255, 1], [3, 0]]), ["a", "b", "c"])
    assert cli("similar", path, "a", "--metric", "hamming")[1] == "c\t2\nb\t9\n"
    table = vecconv.open(path)
    assert table.similar([255, 0], 1, "hamming") == [("b", 1)]
    for wrong in ([0.5, 0], [256, 0], [-1, 0]):
        assert "not bits packed in uint8" in refusal(table.similar, wrong, metric="hamming")


def change_in_place(table):
    table.vectors[3] *= 1e-3


def change_a_key(table):
    table[KEYS[3]][:] *= 1e-3


def change_a_copy(table):
    copy.copy(table).vectors[3] *= 1e-3


def replace_all(table):
    table.vectors = table.vectors * np.where(np.arange(500) == 3, 1e-3, 1)[:, None]


@pytest.mark.parametrize("change", [change_in_place, change_a_key, change_a_copy, replace_all])
def test_a_change_between_searches_is_seen(table, change):
    for _ in range(3):
        table.similar(ROWS[3])
    change(table)
    assert [table.similar(ROWS[3], 1)[0][0] for _ in range(3)] == [KEYS[3]] * 3


@pytest.mark.parametrize("is_view", [False, True])
@pytest.mark.parametrize("hold", [lambda v: v, lambda v: v[:9], lambda v: np.asarray(v.data)])
def test_a_change_through_an_older_reference_is_seen(table, hold, is_view):
    if is_view:  # as a large table is, of the room that was set aside for it
        table.vectors = np.vstack([ROWS, ROWS])[:500]
    held = hold(table.vectors)
    for _ in range(3):
        table.similar(ROWS[3])
    held[3] *= 1e-3
    assert table.similar(ROWS[3], 1)[0][0] == KEYS[3]


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_lengths_are_computed_once_while_nothing_can_change_them(store, read, monkeypatch):
    calls, lengths = [], searched_matrix.row_lengths
    monkeypatch.setattr(searched_matrix, "row_lengths", lambda r: calls.append(1) or lengths(r))
    table = read(store)
    assert table.vectors.shape == (500, 12)
    answers = [table.similar(KEYS[0]) for _ in range(4)]
    assert (len(calls), answers) == (1, answers[:1] * 4)
    assert pickle.loads(pickle.dumps(table)).similar(KEYS[0]) == answers[0]


def test_analogies_are_gensims(table, keyed, cli, store):
    for a, b, c in np.reshape(KEYS[:60], (-1, 3)).tolist():
        wanted = close_to(keyed.most_similar([b, c], [a]))
        assert table.similar(positive=[b, c], negative=[a]) == wanted
        assert table.similar(b, positive=c, negative=a) == wanted
        assert table.similarity(a, b) == pytest.approx(keyed.similarity(a, b), abs=1e-6)
    assert table.similar(negative=a) == close_to(keyed.most_similar(negative=[a]))
    shown = json.loads(cli("similar", store, b, "--plus", c, "--minus", a, "--json")[1])
    assert [(found["key"], found["score"]) for found in shown] == wanted


def test_terms_may_be_vectors(table):
    assert table.similar(positive=ROWS[0]) == close_to(table.similar(ROWS[0]))
    assert table.similar(positive=ROWS[:3]) == close_to(
        table.similar(9 * ROWS[0], positive=ROWS[1:3])
    )
    assert table.similarity(KEYS[0], -ROWS[0]) == pytest.approx(-1)
    assert "add up to a zero vector" in refusal(table.similar, KEYS[0], negative=KEYS[0])
    assert "go by cosine" in refusal(table.similar, positive=KEYS[:2], metric="l2")
    assert "needs a key or a vector" in refusal(table.similar, positive=[])


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_a_table_serves_as_a_dict_does(store, read):
    table = read(store)
    assert (table.row(KEYS[7]), table.get("gone"), table.get("gone", 3)) == (7, None, 3)
    assert np.array_equal(table.get(KEYS[7]), ROWS[7])
    assert "no key 'gone'" in refusal(table.row, "gone")
    assert list(dict(table)) == KEYS
    assert np.array_equal(list(dict(table).values()), ROWS)
    assert type(pickle.loads(pickle.dumps(table.keys))) is list


def test_to_gensim(store, keyed, tmp_path):
    made = vecconv.open(store).to_gensim()
    assert made.most_similar(KEYS[0]) == keyed.most_similar(KEYS[0])
    made["new"] = ROWS[0]
    made.save_word2vec_format(str(tmp_path / "back.vec"))
    assert vecconv.load(tmp_path / "back.vec").keys == [*KEYS, "new"]
    with warns("duplicate"):
        vecconv.save(store, ROWS[:3], ["a", "a", "b"], dtype="bfloat16", overwrite=True)
    with warns("1 later ones are left out"):
        made = vecconv.open(store).to_gensim()
    assert (made.index_to_key, made.vectors.dtype) == (["a", "b"], np.float32)
    np.testing.assert_allclose(made["b"], ROWS[2], rtol=0.01)


@pytest.mark.parametrize("name", ["gt.ivecs", "gt.npy", "gt.parquet", "gt.txt"])
def test_ground_truth(cli, store, tmp_path, name, monkeypatch):
    monkeypatch.setattr("vecconv.numeric.search._QUERIES_AT_ONCE", 7)
    vecconv.save(queries := tmp_path / "q.fvecs", QUERIES)
    command = "similar", store, "--queries", queries, "--metric", "l2", "--out", tmp_path / name
    assert "30 rows of the 10 nearest by l2" in cli(*command)[2]
    assert np.array_equal(vecconv.load(tmp_path / name).vectors, BY_L2[:, :10])
    assert "already exists" in cli(*command)[2]
    assert cli(*command, "--force", "--limit", 3)[0] == 0
    assert vecconv.load(tmp_path / name).vectors.shape == (30, 3)
    assert "is an input too" in cli(*command[:-1], queries, "--force")[2]


def test_an_ibin_has_the_distances_that_big_ann_benchmarks_reads(cli, store, table, tmp_path):
    vecconv.save(queries := tmp_path / "q.fvecs", QUERIES)
    out = tmp_path / "gt.ibin"
    assert (
        "warning"
        not in cli("similar", store, "--queries", queries, "--metric", "l2", "--out", out)[2]
    )
    assert np.fromfile(out, "<u4", 2).tolist() == [30, 10]
    ids, distances = np.fromfile(out, "<i4", offset=8).reshape(2, 30, 10)
    assert np.array_equal(ids, BY_L2[:, :10])
    squares = ((QUERIES[:, None].astype(float) - table.vectors[ids]) ** 2).sum(axis=2)
    np.testing.assert_allclose(distances.view("<f4"), squares, rtol=1e-6)
    assert np.array_equal(vecconv.load(out, vector="distances").vectors, distances.view("<f4"))
    own = "--queries", store, "--metric", "l2", "--top", 1, "--force"
    assert cli("similar", store, *own, "--out", out)[0] == 0
    assert vecconv.load(out, vector="ids").vectors.ravel().tolist() == list(range(len(table)))


def test_neighbours_have_keys_and_scores_where_there_is_room(cli, store, table, tmp_path):
    vecconv.save(queries := tmp_path / "q.vec", QUERIES[:2], ["p", "q"])
    command = "similar", store, "--queries", queries, "--top", 2
    wanted = table.similar(QUERIES[1], 2)
    assert cli(*command, "--out", tmp_path / "out.parquet")[0] == 0
    out = vecconv.load(tmp_path / "out.parquet", vector="embedding")
    assert list(zip(out.columns["keys"][1], out.columns["scores"][1], strict=True)) == wanted
    assert out.keys == ["p", "q"]
    lines = cli(*command, "--show", "n")[1].splitlines()
    assert lines[2:] == [f"q\t{key}\t{score:.6g}\t{table.row(key)}" for key, score in wanted]
    neighbours = [{"key": key, "score": score} for key, score in wanted]
    assert json.loads(cli(*command, "--json")[1])[1] == {"query": "q", "neighbours": neighbours}
    for wrong in ([KEYS[0]], ["--force"], ["--out", "x.npy", "--json"], ["--plus", KEYS[0]]):
        assert cli(*command, *wrong)[0] == 2


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_an_analogy_leaves_out_every_row_of_its_keys(tmp_path, read):
    keys = ["a", "b", "c", *["a"] * 9, "far", "near"]
    rows = np.array([[1, 0], [0, 1], [-1, -1], *[[1, 1]] * 9, [-1, 0], [2, 1]], "f4")
    with any_warnings():
        vecconv.save(path := tmp_path / "repeats.vecl", rows, keys)
        table = read(path)
    for top, wanted in (1, ["near"]), (2, ["near", "far"]), (20, ["near", "far"]):
        assert [key for key, _ in table.similar("a", top, positive="b", negative="c")] == wanted
    assert table.similar("a", top=2)[1] == ("a", pytest.approx(0.5**0.5))
