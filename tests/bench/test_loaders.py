from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, ROWS, VALUES, WORD2VEC
from vecconv.bench.agreement import disagreement
from vecconv.bench.loaders import LOADERS, loaders_for
from vecconv.bench.subjects import examine, survey

SHIPPED = Path(__file__).parents[2] / "bench_data" / "formats"
PAIRS = [(loader, format) for loader in LOADERS for format in loader.formats or ["word2vec"]]


def names(path):
    return {loader.name for loader in loaders_for(examine(path), with_peers=True)}


@pytest.mark.parametrize(("loader", "format"), PAIRS, ids=[f"{p.name}-{f}" for p, f in PAIRS])
def test_each_loader_reads_its_formats(loader, format, tmp_path):
    if not loader.installed:
        pytest.skip(f"{loader.name} is not installed")
    header = {"header": True} if format in ("json", "jsonl") else {}
    keys = ['"quoted', "NA", "山"]
    if format == "csv":  # the peer is for a list in a cell, which vecconv does not write
        (tmp_path / "table").write_text(
            'id,vector,n\n007,"[0.5, 1.5]",1\n山,"[2.5, 3]",2\n', "utf-8"
        )
    else:
        vecconv.save(tmp_path / "table", VALUES + np.float32(0.0004), keys, format=format, **header)
    subject = examine(tmp_path / "table")
    assert loader.applies_to(subject)
    assert loader.check(loader.run(loader.prepare(subject)), subject) is None


def test_peers_read_rows_that_end_in_a_space(file):
    subject = examine(file("3 3\n" + ROWS.replace("\n", " \n")))
    loaders = loaders_for(subject, with_peers=True)
    assert [loader.check(loader.run(subject), subject) for loader in loaders] == [None] * len(
        loaders
    )


@pytest.mark.parametrize(
    "content",
    [
        WORD2VEC,
        '{"a": [0.5, 1.5]}\n{"b": [2.5, 3.5]}\n',
        "0.5 1.5 2.5\n3.5 4.5 5.5\n",
        "2 3\n0.5,1.5,2.5\n3.5,4.5,5.5\n",
        "2 2\na\t0.5\t1.5\nb\t2.5\t3.5\n",
    ],
)
def test_the_article_has_no_loader_for_other_layouts(file, content):
    assert names(file(content)) & {"article", "vecconv"} == {"vecconv"}


def test_the_shipped_set_has_the_five_layouts():
    subjects = [subject for subject in survey(SHIPPED).subjects if subject.format != "vecl"]
    assert {s.format for s in subjects} == {"tab-text", "jsonl", "json", "matrix", "packed"}
    assert all("article" in names(subject.path) for subject in subjects)


def test_survey_keeps_damaged_embeddings_and_passes_over_the_rest(file, tmp_path):
    file("4 3\n" + ROWS, "short.vec")
    file("# Notes\n\nThese are my files.\n", "README.md")
    file("1\n2\n", "m.onlyvec.keys.txt")
    (tmp_path / "sub").mkdir()
    found = survey(tmp_path)
    assert [(s.path.name, s.format) for s in found.subjects] == [("short.vec", "word2vec")]
    assert len(found.passed_over) == 3


def as_dict(keys, values):
    return dict(zip(keys, values.tolist(), strict=True))


@pytest.mark.parametrize("shape", [as_dict, lambda *pair: pair], ids=["dict", "matrix"])
@pytest.mark.parametrize(
    ("keys", "values", "agrees"),
    [
        (KEYS, VALUES, True),
        (KEYS, np.nextafter(VALUES, np.float32(9)), True),
        (KEYS, VALUES + np.float32(1e-5), False),
        (KEYS, VALUES[::-1], False),
        (KEYS, VALUES[:, :1], False),
        (KEYS[:2], VALUES[:2], False),
        ([*KEYS, "more"], VALUES[[0, 1, 2, 2]], False),
        (["oak", "elm", "山"], VALUES, False),
    ],
)
def test_agreement(file, shape, keys, values, agrees):
    assert (disagreement(shape(keys, values), examine(file(WORD2VEC))) is None) == agrees


def test_a_matrix_without_the_files_keys_disagrees(file):
    assert disagreement(VALUES, examine(file(WORD2VEC))) == "it gave no keys"


@pytest.mark.filterwarnings("ignore::vecconv.VecconvWarning")
def test_a_dict_may_keep_either_row_of_a_repeated_key(file):
    subject = examine(file("a 0.5 nan\na 1.5 2.5\n"))
    assert disagreement({"a": [0.5, np.nan]}, subject) is None
    assert disagreement({"a": [1.5, 2.5]}, subject) is None
    assert disagreement({"a": [0.5, 2.5]}, subject) == "other values for key 'a'"
