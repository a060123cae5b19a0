"""Milvus keeps the text in a field `text`, so the metadata here has no such name."""

import pytest

import vecconv
from tests.frameworks.applications import IDS, METADATA, QUERIES, TEXTS, Place, right_answers
from tests.frameworks.langchain_application import LangChain, Model
from tests.frameworks.llamaindex_application import LlamaIndex, nodes

manager = pytest.importorskip("milvus_lite.server_manager").server_manager_instance
FIELDS = [{name: row[name] for name in ("source", "page", "score")} for row in METADATA]
RIGHT = [(key, text, FIELDS[IDS.index(key)]) for key, text, _ in right_answers()[0]]


@pytest.fixture
def place(tmp_path):
    yield Place("milvus", str(tmp_path / "app.db"))
    manager.release_all()


@pytest.fixture(autouse=True)
def registered_connections(monkeypatch):
    """LlamaIndex needs pymilvus 2, whose latest hides from langchain-milvus its own connection."""
    import pymilvus

    def start(client, *given, start=pymilvus.MilvusClient.__init__, **named):
        start(client, *given, **named)
        monkeypatch.setitem(pymilvus.connections._alias_handlers, client._using, client._handler)

    if pymilvus.__version__ < "3":
        monkeypatch.setattr(pymilvus.MilvusClient, "__init__", start)


def hits(store, **asked):
    found = store.similarity_search(QUERIES[0], 20, **asked)
    return [(one.metadata.pop("pk"), one.page_content, one.metadata) for one in found]


@pytest.mark.parametrize("metric", [None, "cosine"])
def test_langchain_works_on_what_was_moved_there(places, place, metric):
    source = LangChain.write(places.new("qdrant"), metadata=FIELDS)
    store = LangChain.opened(place.filled_from(source, metric=metric)).store
    assert hits(store) == RIGHT
    assert hits(store, expr="source == 'b.pdf'") == [h for h in RIGHT if h[2]["source"] == "b.pdf"]
    store.add_texts([QUERIES[0]], [{"n": 1}], ids=["new"])
    store.delete([RIGHT[0][0]])
    assert hits(store) == [("new", QUERIES[0], {"n": 1}), *RIGHT[1:]]


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_what_langchain_wrote_is_moved_and_refilled(places, place, is_dynamic):
    from langchain_milvus import Milvus

    given = {"connection_args": {"uri": place.location}, "enable_dynamic_field": is_dynamic}
    Milvus(Model(), "docs", **given).add_texts(TEXTS, FIELDS, ids=IDS)
    manager.release_all()
    with LangChain.opened((other := places.new("qdrant")).filled_from(place)) as moved:
        assert moved.search(QUERIES[0], 12) == RIGHT
    assert hits(LangChain.opened(place.filled_from(other, overwrite=True)).store) == RIGHT


@pytest.mark.parametrize("metric", [None, "cosine", "l2"])
def test_llamaindex_works_on_what_was_moved_there(places, place, metric):
    source = LlamaIndex.write(places.new("qdrant"), given=nodes(metadata=FIELDS))
    moved = LlamaIndex.opened(place.filled_from(source, metric=metric))
    assert moved.search(QUERIES[0], 12) == RIGHT
    assert moved.search(QUERIES[0], 12, "b.pdf") == [h for h in RIGHT if h[2]["source"] == "b.pdf"]
    moved.add("new", QUERIES[0], {"n": 1})
    moved.delete(RIGHT[0][0])
    assert moved.search(QUERIES[0], 20) == [("new", QUERIES[0], {"n": 1}), *RIGHT[1:]]


def test_what_llamaindex_wrote_is_moved_and_refilled(places, place):
    from llama_index.vector_stores.milvus import MilvusVectorStore

    MilvusVectorStore(place.location, collection_name="docs", dim=8).add(nodes(metadata=FIELDS))
    manager.release_all()
    with LlamaIndex.opened((other := places.new("qdrant")).filled_from(place)) as moved:
        assert moved.search(QUERIES[0], 12) == RIGHT
    refilled = LlamaIndex.opened(place.filled_from(other, overwrite=True))
    assert refilled.search(QUERIES[0], 12) == RIGHT


def test_what_the_class_could_not_open_is_refused(places, place):
    source = LangChain.write(places.new("qdrant"))
    with pytest.raises(vecconv.VecconvError, match=r"named NAME\.db"):
        places.new("milvus").filled_from(source)
    with pytest.raises(vecconv.VecconvError, match=r"name of the texts; see --rename"):
        place.filled_from(source)
    assert place.filled_from(source, rename={"metadata.text": "metadata.label"}).rows == 12
