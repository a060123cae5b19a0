"""What would be a loss or a guess is read whole, or refused with advice that works."""

import datetime as dt
import gzip
import json
import pickle
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, ROWS, VALUES, assert_table, refusal, warns

OAK, ELM = "oak 0.5 1.5\n", "elm 2.5 3.5\n"
TWO = np.float32([[0.5, 1.5], [2.5, 3.5]])


@pytest.fixture
def folder(tmp_path):
    def make(files):
        for name, text in files.items():
            (path := tmp_path / "in" / name).parent.mkdir(exist_ok=True, parents=True)
            path.write_text(text, "utf-8")
        return tmp_path / "in"

    return make


@pytest.mark.parametrize(
    "files",
    [
        {"a-0-of-3.vec": OAK, "a-2-of-3.vec": ELM},
        {"a.vec": OAK, "b.vec": ELM, "_temporary/c.vec": OAK},
        {"a.vec": OAK, "b.vec": ELM, "c.json": '{"x" [0.5, 1.5, 2.5] "y" [0.5, 1.5, 2.5'},
    ],
)
def test_part_of_a_folder(folder, files):
    assert "--ignore-count" in refusal(vecconv.load, folder(files))
    assert_table(vecconv.load("in", ignore_count=True), ["oak", "elm"], TWO)


def test_splits_get_a_column(folder):
    table = vecconv.load(folder({"test.vec": OAK, "train.vec": ELM}))
    assert list(table.columns["split"]) == ["test", "train"]


def test_force_removes_our_stale_shards_only_for_a_whole_folder(folder, tmp_path):
    source = folder({"a.vec": OAK, "b.vec": ELM, "c.vec": "ash 1.5 1.5\n"})
    vecconv.convert(source, "out/", target_format="npy", workers=1)
    with warns("2 other such files"):
        vecconv.convert(source / "a.vec", "out/", target_format="npy", workers=1, overwrite=True)
    (source / "c.vec").unlink()
    vecconv.convert(source, "out/", target_format="npy", workers=1, overwrite=True)
    assert_table(vecconv.load("out"), ["oak", "elm"], TWO)
    assert not list(tmp_path.glob("out/c.*"))


def test_appending_a_key_that_is_there(file):
    vecconv.convert(file(OAK + "elm 0.5 0.5\n"), "t.vecl")
    assert "--duplicates update" in refusal(vecconv.convert, file(ELM), "t.vecl", append=True)
    vecconv.convert(file(ELM), "t.vecl", append=True, duplicates="update")
    assert_table(vecconv.load("t.vecl"), ["oak", "elm"], TWO)


def test_a_repeated_key_in_a_json_object(file, tmp_path):
    source = file(OAK + ELM + "oak 1.5 1.5\n")
    assert "--duplicates first" in refusal(vecconv.convert, source, "t.json")
    vecconv.convert(source, "t.json", duplicates="first")
    assert json.loads((tmp_path / "t.json").read_text()) == {"oak": [0.5, 1.5], "elm": [2.5, 3.5]}


def test_a_join_that_matches_nothing(file):
    source, other = file(OAK + ELM), file("word,tree,age\n1,oak,7\n2,elm,8\n", "o.csv")
    assert "--join-on" in refusal(vecconv.load, source, join=other)
    assert list(vecconv.load(source, join=other, join_on="tree").columns["age"]) == [7, 8]


def test_a_join_whose_repeated_keys_disagree(file):
    source, other = file(OAK + ELM), file("id,age\noak,7\nelm,8\nelm,8\noak,9\n", "o.csv")
    assert "rows 1 and 4 differ" in refusal(vecconv.load, source, join=other)
    for policy, ages in {"first": [7, 8], "last": [9, 8]}.items():
        assert list(vecconv.load(source, join=other, duplicates=policy).columns["age"]) == ages


def test_a_blank_line_among_selected_keys(file):
    source, keys = file(OAK + ELM), file("oak\n\nelm\n\n", "keys.txt")
    assert "--pad '<pad>'" in refusal(vecconv.load, source, select=keys)
    table = vecconv.load(source, select=keys, pad="<pad>")
    assert_table(table, ["oak", "<pad>", "elm"], np.insert(TWO, 1, 0, axis=0))


@pytest.mark.parametrize(
    ("name", "client"),
    [("t.faiss", "numpy"), ("t.duckdb", "duckdb"), ("t.lance", "lance"), ("t.db", "sqlite_vec")],
)
def test_nan_goes_to_no_index(file, name, client):
    pytest.importorskip(client)
    source = file(OAK + "ash nan 1.5\n" + ELM)
    assert "--on-bad-row skip" in refusal(vecconv.convert, source, name, metric="l2")
    report = vecconv.convert(source, name, metric="l2", on_bad_row="skip")
    assert "rows skipped for NaN or infinity: 1" in report.remarks[0]
    assert_table(vecconv.load(name), ["oak", "elm"], TWO)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", "ash\n" + ROWS),
        ("t.txt", "ash 0.5 x\n" + ROWS),
        ("t.csv", "ash\n" + ROWS.replace(" ", ",")),
    ],
)
def test_a_damaged_first_row_is_no_title(file, name, text):
    assert "--on-bad-row skip" in refusal(vecconv.load, file(text, name))
    with warns("skipped"):
        assert_table(vecconv.load(name, on_bad_row="skip"), KEYS, VALUES)


def test_labels_are_not_taken_for_values(file):
    text, csv = "1,0.5,1.5\n1,2.5,3.5\n", {"format": "csv"}
    assert "--vector 'column 2..column 3'" in refusal(vecconv.load, file(text, "t.csv"), **csv)
    assert np.array_equal(vecconv.load("t.csv", vector="column 2..column 3", **csv).vectors, TWO)
    assert_table(vecconv.load("t.csv", key="", **csv), None, np.insert(TWO, 0, 1, axis=1))
    assert "--from glove" in refusal(vecconv.load, file(text.replace(",", " ")))
    with warns("duplicate keys"):
        assert_table(vecconv.load("in.txt", format="glove"), ["1", "1"], TWO)


def test_pickled_times_keep_their_zone(file):
    late = dt.datetime(2021, 10, 31, 2, 30, tzinfo=ZoneInfo("Europe/Paris"), fold=1)
    rows = [{"id": "oak", "embedding": [0.5, 1.5], "at": late, "opens": dt.time(9, 30, 0, 7)}]
    columns = vecconv.load(file(pickle.dumps(rows), "t.pkl")).columns
    assert columns["at"][0].isoformat() == "2021-10-31T02:30:00+01:00"
    assert list(columns["opens"]) == [dt.time(9, 30, 0, 7)]


def bulk(*actions):
    lines = [[{verb: {"_id": key}}, *document] for verb, key, *document in actions]
    return "".join(json.dumps(line) + "\n" for pair in lines for line in pair).encode()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_bulk_actions_are_replayed(file, pack):
    text = bulk(
        ("index", "ash", {"v": [9.5, 9.5], "age": 1}),
        ("index", "oak", {"v": [0.5, 1.5], "age": 2}),
        ("update", "elm", {"doc": {"v": [7.5, 7.5], "age": 3}, "doc_as_upsert": True}),
        ("delete", "ash"),
        ("create", "oak", {"v": [8.5, 8.5], "age": 4}),
        ("update", "oak", {"doc": {"age": 5}}),
        ("update", "elm", {"doc": {"v": [2.5, 3.5]}}),
    )
    table = vecconv.load(file(pack(text), "t.ndjson"))
    assert_table(table, ["oak", "elm"], TWO)
    assert list(table.columns["age"]) == [5, 3]


def test_a_late_delete_in_a_stream_is_refused(file):
    rows = [("index", str(n), {"v": [0.5, 1.5], "text": "x" * 50_000}) for n in range(100)]
    text = bulk(*rows, ("delete", "0"))
    assert "a plain UTF-8 file" in refusal(vecconv.load, file(gzip.compress(text), "t.ndjson.gz"))
    assert list(vecconv.load(file(text, "t.ndjson")).keys) == list(map(str, range(1, 100)))


def test_the_summary_says_what_the_run_did(file, cli):
    status, _, err = cli("convert", file(OAK + OAK), "t.vec", "--duplicates", "first")
    assert (status, "warning" in err) == (0, False)
    assert err.splitlines()[1].startswith("  rows dropped, the first of each key being kept: 1")
