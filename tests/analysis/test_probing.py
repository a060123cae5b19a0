import gzip
import json

import numpy as np
import pytest
from sklearn.datasets import load_digits

import vecconv
from tests.support import random_table, refusal, warns
from vecconv.analysis.labels import read_labels
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions

KEYS, X = random_table(300, 4)
LINES = [f"{key}\t{'high' if row[3] > 0.5 else 'low'}\n" for key, row in zip(KEYS, X, strict=True)]
CLEAN = "oak\ttree\nelm\ttree\nnew york\tcity\n007\tspy\n"


@pytest.fixture
def table(tmp_path):
    def write(name="x.vecl", vectors=X, keys=KEYS, **steps):
        vecconv.save(tmp_path / name, vectors, keys, **steps)
        return tmp_path / name

    return write


def test_it_shows_what_a_step_cost(table, file):
    files = table(), table("int8.vecl", dtype="int8"), table("cut.vecl", dim=3)
    report = vecconv.probe(files, file("".join(LINES)))
    whole, rounded, cut = (found.accuracy for found in report.files)
    assert (report.keys, report.classes, report.held_out) == (300, 2, 60)
    assert report.majority_label == "low"
    assert report.baseline == pytest.approx(np.mean(X[:, 3] <= 0.5), abs=0.01)
    assert min(whole, rounded) > 0.95
    assert cut < report.baseline + 0.05


def test_digits_by_row_number(table, file):
    images, digits = load_digits(return_X_y=True)
    labels = file("".join(f"{row}\t{digit}\n" for row, digit in enumerate(digits)))
    assert vecconv.probe(table("d.npy", images, None), labels).files[0].accuracy > 0.95


def test_all_files_get_one_split_whatever_their_order(table, file):
    files = table(dim=3), table("fewer.vecl", X[:49:-1], KEYS[:49:-1], dim=3)
    with warns("fewer.vecl lacks 50 of the 300 keys"):
        report = vecconv.probe(files, file("".join(LINES)), seed=3)
    assert (report.keys, report.files[0].accuracy) == (250, report.files[1].accuracy)
    assert vecconv.probe(files, file("".join(LINES[:49:-1])), seed=3) == report


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n\t\n" + CLEAN.replace("\n", " \t\n\n"),
        "word\tLabel\n" + CLEAN + CLEAN,
        CLEAN.replace("\t", ",") + ",\n",
        CLEAN.replace("\t", ", "),
        CLEAN.replace("\t", ";").rstrip(),
        '"' + CLEAN.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\t", "\t\t"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_labels_as_people_save_them(file, content):
    wanted = {"oak": "tree", "elm": "tree", "new york": "city", "007": "spy"}
    assert read_labels(Location.input(file(content)), ReadOptions()) == wanted


def test_keys_between_tabs_are_literal(file):
    keys = ['"', ",", "#", " a", '"b"', "c;d"]
    assert (
        list(read_labels(Location.input(file("".join(f"{k}\tx\n" for k in keys))), ReadOptions()))
        == keys
    )


def test_labels_that_look_the_same_are_one(file):
    assert read_labels(Location.input(file("a\t\xe9\nb\te\u0301\n")), ReadOptions()) == {
        "a": "é",
        "b": "é",
    }


@pytest.mark.parametrize("key", ["id", "doc_id", "Word"])
def test_a_header_may_show_by_its_name_for_the_keys(file, key):
    assert key not in read_labels(Location.input(file(f"{key}\ttopic\n" + CLEAN)), ReadOptions())


def test_what_is_doubtful_in_labels_is_said(file):
    with warns(r"line 1 \('Wort', 'Art'\) is taken for a header"):
        assert "Wort" not in read_labels(Location.input(file("Wort\tArt\n" + CLEAN)), ReadOptions())
    with warns("only in case.*line 5: 'Tree' and 'tree'"):
        read_labels(Location.input(file(CLEAN + "ash\tTree\n")), ReadOptions())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n", "is empty"),
        ("new york\t\nsan jose\t\n", "line 1: expected a key, a TAB and a label, found 1 cell"),
        (CLEAN + "ash\t\n", "line 5: expected a key, a TAB and a label, found 1 cell"),
        (CLEAN + "ash\ttree\t3\n", "line 5: expected a key, a TAB and a label, found 3 cells"),
        (CLEAN + "oak\twood\n", "line 5: the key 'oak' has the label 'wood', but 'tree' on line 1"),
        ("".join(" " + line for line in LINES), "its '词0' differs in spacing"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN, "too few shared keys: found 0"),
        ("".join(f"{key}\tsame\n" for key in KEYS), "found 1 label ('same') for 300 keys"),
    ],
)
def test_bad_labels(table, file, content, cause):
    assert cause in refusal(vecconv.probe, table(), file(content))


def test_nan_and_divergence(table, file):
    labels = file("".join(LINES))
    assert "diverged" in refusal(vecconv.probe, table(), labels, learning_rate=1e9)
    with warns("NaN"):
        assert "has NaN" in refusal(vecconv.probe, table("nan.vecl", X * np.nan), labels)


def test_the_command(cli, table, file):
    arguments = "probe", table(), table("cut.vecl", dim=3), file("".join(LINES))
    status, shown, said = cli(*arguments)
    assert (status, said) == (0, "300 keys with 2 labels, 60 held out\n")
    for found in json.loads(cli(*arguments, "--json")[1])["files"]:
        assert f"{found['dim']}    {found['accuracy']:.4f}" in shown
    assert "baseline (majority: 'low')" in shown


def test_a_table_in_place_of_the_labels(table):
    assert "name the labels after it" in refusal(vecconv.probe, table(), table("other.vecl"))


def test_labels_from_a_column(table, file, cli):
    labels = [line.split()[1] for line in LINES]
    files = table("a.parquet", columns={"level": labels}), table("cut.vecl", dim=3)
    assert vecconv.probe(files, "level") == vecconv.probe(files, file("".join(LINES)))
    status, _, said = cli("probe", *files, "levle")
    assert (status, "no such file" in said, "its other columns: 'level'" in said) == (1, True, True)


def test_a_column_of_numbers_with_nulls_in_a_keyless_table(table):
    labels = [None, float("nan"), *(X[2:, 3] > 0.5).astype(int).tolist()]
    with warns("have no 'class': 2"):
        report = vecconv.probe(table(keys=None, columns={"class": labels}), "class")
    assert (report.keys, report.classes, report.majority_label) == (298, 2, "0")
    assert report.files[0].accuracy > 0.9
