"""pandas' pickles. Those in frozen/ are from the versions in their names."""

import datetime as dt
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import vecconv
from tests.formats.pickled.frames import write_frames
from tests.support import (
    KEYS,
    VALUES,
    any_warnings,
    assert_table,
    command,
    random_table,
    refusal,
    warns,
)

FROZEN = Path(__file__).parent / "frozen"


@pytest.fixture(params=["pandas1.1", "pandas1.5", "pandas2.2", "installed"])
def written(request, tmp_path):
    if request.param != "installed":
        return f"{FROZEN / request.param}-"
    write_frames(prefix := f"{tmp_path}/")
    return prefix


@pytest.fixture
def pickled(tmp_path):
    def write(frame):
        frame.to_pickle(tmp_path / "frame.pkl")
        return tmp_path / "frame.pkl"

    return write


def test_a_column_of_arrays(written):
    table = vecconv.load(written + "columns.pkl")
    assert_table(table)
    day = dt.datetime(2020, 1, 2)
    assert {name: list(values) for name, values in table.columns.items()} == {
        "text": ["a", None, "c"],
        "n": [1, 2, 3],
        "score": [0.5, 1.5, 2.5],
        "flag": [True, False, True],
        "kind": ["x", None, "x"],
        "when": [day, day, None],
        "zoned": [day.replace(tzinfo=dt.UTC)] * 2 + [None],
        "count": [1, None, 3],
        "typed": ["a", None, "é"],
        "meta": [{"at": day}, {"at": None}, {"at": None}],
    }


@pytest.mark.parametrize("name", ["wide", "series"])
def test_the_index_as_keys(written, name):
    table = vecconv.load(f"{written}{name}.pkl")
    assert_table(table)
    assert not table.columns


@pytest.mark.parametrize("build", ["from rows", "by columns", "column by column", "reversed"])
def test_wide_frames_however_they_lie_in_memory(pickled, build):
    keys, vectors = random_table(3000, 200)
    names = [f"d{n}" for n in range(200)]
    if build == "column by column":
        frame = pd.concat([pd.Series(vectors[:, n], name=names[n]) for n in range(200)], axis=1)
    else:
        frame = pd.DataFrame(vectors, columns=names, copy=build == "by columns")
        frame = frame[names[::-1]] if build == "reversed" else frame
    frame = pd.concat([frame, pd.DataFrame({"id": keys, "label": 1})], axis=1)
    table = vecconv.load(pickled(frame))
    assert_table(table, keys, vectors)
    assert list(table.columns) == ["label"]


def test_other_indexes(pickled):
    frame = pd.DataFrame({"embedding": list(VALUES)}, pd.Index([5, 6, 9], name="movie_id"))
    assert_table(vecconv.load(pickled(frame)), ["5", "6", "9"])
    table = vecconv.load(pickled(frame.rename_axis(None)))
    assert (table.keys, list(table.columns["__index_level_0__"])) == (None, [5, 6, 9])
    frame.index = pd.MultiIndex.from_arrays([KEYS, [1, 1, 2]], names=["id", "part"])
    table = vecconv.load(pickled(frame))
    assert_table(table)
    assert list(table.columns["part"]) == [1, 1, 2]


def test_columns_without_numbers_in_their_names(pickled):
    path = pickled(pd.DataFrame(VALUES, columns=["x", "y", "z"]).assign(word=KEYS))
    assert_table(vecconv.load(path))
    assert_table(vecconv.load(path, vector="z,x"), KEYS, VALUES[:, [2, 0]].copy())
    assert "--vector A,B,C" in refusal(vecconv.load, pickled(pd.DataFrame({"word": KEYS})))


@pytest.mark.parametrize("size", [-1, 3])
def test_columns_that_arrow_holds(pickled, size):
    lists = pa.array([[9, 9, 9], *VALUES.tolist()], pa.list_(pa.float32(), size))
    stored = pa.table({"id": ["x", *KEYS], "vector": lists, "ok": [False, True, None, False]})
    frame = stored.to_pandas(types_mapper=pd.ArrowDtype)
    assert_table(table := vecconv.load(pickled(frame[1:].reset_index(drop=True))))
    assert list(table.columns["ok"]) == [True, None, False]


@pytest.mark.parametrize(
    "ids", [pd.Series(KEYS), pd.Index(KEYS), pd.array(KEYS), pd.DataFrame({"id": KEYS})]
)
def test_labels_beside_a_matrix(file, ids):
    assert_table(vecconv.load(file(pickle.dumps({"ids": ids, "vectors": VALUES}), "t.pkl")))


def test_a_series_without_any_name(file):
    table = vecconv.load(file(pickle.dumps({"": pd.Series(KEYS), "emb": VALUES}), "t.pkl"))
    assert list(map(list, table.columns.values())) == [KEYS]


def test_a_series_of_key_to_row_is_not_read_in_its_own_order(file):
    content = pickle.dumps({"rows": pd.Series([2, 0, 1], KEYS), "vectors": VALUES})
    with warns("also holds 'rows', not read"):
        assert_table(vecconv.load(file(content, "t.pkl")), None)


def test_integers_before_numbered_floats(pickled):
    parts = [pd.Series([7, 3, 9]), pd.DataFrame(VALUES)]
    path = pickled(pd.concat(parts, axis=1, ignore_index=True))
    with warns("the column '0' has integers, unlike the rest, .* --key 0"):
        assert vecconv.load(path).vectors.shape == (3, 4)
    assert_table(vecconv.load(path, key="0"), ["7", "3", "9"])


def test_a_column_of_an_unknown_type_is_named(pickled):
    frame = pd.DataFrame(
        {"id": KEYS, "vector": list(VALUES), "p": pd.period_range("2020", periods=3)}
    )
    with warns("the column 'p' is left out, as it holds an object of '.*Period"):
        assert_table(vecconv.load(pickled(frame)))


@pytest.mark.parametrize("place", ["inside", "in a shard", "beside", "joined"])
def test_an_output_does_not_lack_such_a_column_unasked(tmp_path, place):
    (source := tmp_path / "in").mkdir()
    frame, options = pd.DataFrame({"id": KEYS, "n": [1, 2, 3], "z": [{1j}] * 3}), {}
    if place in ("inside", "in a shard"):
        frame["vector"] = list(VALUES)
        frame[1:].reset_index(drop=True).to_pickle(source / "1.pkl")
        frame[:1].to_pickle(source / "0.pkl")
        source = source / "1.pkl" if place == "inside" else source
    else:
        pd.to_pickle(frame.to_dict("list"), beside := source / "about.pkl")
        np.save(source / "vectors.npy", VALUES)
        if place == "joined":
            source, options = source / "vectors.npy", {"join": beside}
    output = tmp_path / "out.vecl"
    error = refusal(vecconv.convert, source, output, **options)
    assert "z' is left out" in error
    assert error.endswith("--allow-loss to accept that")
    report = vecconv.convert(source, output, allow_loss=True, **options)
    assert report.columns == ("n",)
    assert "z' is left out" in " ".join(report.remarks)
    with any_warnings():
        assert vecconv.convert(source, tmp_path / "n.vecl", keep="n", **options).columns == ("n",)


def test_a_missing_vector_is_a_bad_row(pickled):
    path = pickled(pd.DataFrame({"id": KEYS, "vector": [VALUES[0], np.nan, VALUES[2]]}))
    assert "row 2, key 'élm': expected 3 values" in refusal(vecconv.load, path)


def test_no_library_is_imported(monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = command("inspect", FROZEN / "pandas2.2-columns.pkl", text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert imported & {"numpy", "pandas", "pyarrow"} == {"numpy"}
