"""LangChain's folder, with stand-ins that pickle as its classes do under both pydantics."""

import os
import pickle

import faiss
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, refusal, warns

TEXTS = ["An oak", "Un orme", "A hill"]
METADATA = [{"source": "a.pdf", "page": 1}, {"source": "b.pdf", "tags": ["x"]}, {}]


class Stated:
    """Pickles as a call, and then a state."""

    def __init__(self, state, call=(object, ())):
        self.reduced = (*call, state)

    def __reduce__(self):
        return self.reduced


def pydantic_1(fields):
    return {"__dict__": fields, "__fields_set__": set(fields), "__private_attribute_values__": {}}


def pydantic_2(fields):
    rest = {"__pydantic_extra__": None, "__pydantic_private__": None}
    return {"__dict__": {"id": None, **fields}, "__pydantic_fields_set__": set(fields), **rest}


def saved(folder, stem="index", state_of=pydantic_2, metadata=METADATA, keys=KEYS):
    index = faiss.IndexFlatL2(3)
    index.add(VALUES)
    faiss.write_index(index, str(folder / f"{stem}.faiss"))
    rows = reversed(list(zip(keys, TEXTS, metadata, strict=False)))
    documents = {k: Stated(state_of({"page_content": t, "metadata": m})) for k, t, m in rows}
    content = pickle.dumps((Stated({"_dict": documents}), dict(enumerate(keys))))
    (folder / f"{stem}.pkl").write_bytes(content)
    return folder


@pytest.mark.parametrize("state_of", [pydantic_1, pydantic_2])
@pytest.mark.parametrize("format", [None, "faiss"])
def test_ids_texts_and_metadata(tmp_path, state_of, format):
    table = vecconv.load(saved(tmp_path, "docs", state_of), format=format)
    assert_table(table)
    assert table.columns == {"page_content": TEXTS, "metadata": METADATA}


def test_keep_takes_a_field_of_the_metadata(tmp_path):
    table = vecconv.load(saved(tmp_path), keep="metadata.source")
    assert table.columns == {"metadata.source": ["a.pdf", "b.pdf", None]}


def test_several_indexes_need_a_choice(tmp_path):
    saved(saved(tmp_path, "a", keys="xyz"), "b")
    assert "'a', 'b'; choose one with --vector" in refusal(vecconv.load, tmp_path)
    assert_table(vecconv.load(tmp_path, vector="b"))


def test_the_index_alone_is_read_with_its_documents(tmp_path):
    whole, named = vecconv.load(folder := saved(tmp_path)), vecconv.load(folder / "index.faiss")
    assert_table(named, list(whole.keys))
    assert named.columns == whole.columns != {}


def test_vectors_of_deleted_documents_can_be_skipped(tmp_path):
    documents = {k: Stated({"page_content": k * 2, "metadata": {}}) for k in "ac"}
    for ids in ({0: "a", 2: "c"}, dict(enumerate("abc"))):
        content = pickle.dumps((Stated({"_dict": documents}), ids))
        (saved(tmp_path) / "index.pkl").write_bytes(content)
        assert "skip" in refusal(vecconv.load, tmp_path)
        with warns("no document"):
            table = vecconv.load(tmp_path, on_bad_row="skip")
        assert (list(table.keys), table.columns["page_content"]) == (["a", "c"], ["aa", "cc"])
        assert table.vectors.tobytes() == VALUES[::2].tobytes()


def test_nothing_in_the_pickle_is_run(tmp_path):
    call = Stated(None, (os.mkdir, (str(tmp_path / "made"),)))
    with warns("values that are not data, and became null: 1"):
        table = vecconv.load(saved(tmp_path, metadata=[{"odd": call, "page": 1}, {}, {}]))
    assert table.columns["metadata"][0] == {"odd": None, "page": 1}
    assert "--allow-loss" in refusal(vecconv.convert, tmp_path, tmp_path / "out.vecl")
    assert not (tmp_path / "made").exists()


def test_files_that_do_not_belong_together(tmp_path):
    assert "2 ids, but the index has 3" in refusal(vecconv.load, saved(tmp_path, keys="ab"))


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_index_is_not_replaced_under_its_texts(tmp_path, overwrite):
    saved(tmp_path)
    message = refusal(vecconv.save, tmp_path / "index.faiss", VALUES[::-1], overwrite=overwrite)
    assert "index.pkl has the ids and texts" in message
    assert_table(vecconv.load(tmp_path))


def test_a_pickle_of_the_same_name_may_be_the_source(tmp_path):
    (source := tmp_path / "table.pkl").write_bytes(pickle.dumps(VALUES))
    vecconv.save(out := tmp_path / "table.faiss", VALUES[::-1], metric="l2")
    vecconv.convert(source, out, metric="l2", overwrite=True)
    assert faiss.read_index(str(out)).reconstruct_n().tobytes() == VALUES.tobytes()
