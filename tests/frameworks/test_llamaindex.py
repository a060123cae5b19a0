import json
from functools import cache

import pytest

import vecconv
from tests.frameworks.applications import IDS, METADATA, TEXTS, embed, right_answers
from tests.frameworks.langchain_application import LangChain
from tests.frameworks.llamaindex_application import STORES, LlamaIndex, nodes, schema


@pytest.fixture(scope="module")
def written(places):
    return cache(lambda store, unit=True: LlamaIndex.write(places.new(store), unit))


def whole(some):
    return {node.node_id: node.to_dict() | {"embedding": None} for node in some}


def assert_works(report, given=None):
    assert (report.framework, report.verified, report.not_verified) == ("llamaindex", True, ())
    with LlamaIndex.opened(report) as moved:
        assert whole(moved.nodes()) == whole(given or nodes())
        if not given:
            moved.check(right_answers())


@pytest.mark.parametrize("target", STORES)
@pytest.mark.parametrize("source", [*STORES, "folder"])
def test_the_application_works_after_a_move(written, places, source, target):
    assert_works(places.new(target).filled_from(written(source)))


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
@pytest.mark.parametrize("source", STORES)
def test_by_way_of_a_file(written, places, tmp_path, source, name):
    vecconv.convert(written(source).location, tmp_path / name)
    table = vecconv.load(tmp_path / name)
    by_id = (dict(zip(table.keys, cells, strict=True)) for cells in table.columns.values())
    assert dict(zip(IDS, TEXTS, strict=True)) in by_id
    assert_works(places.new("qdrant").filled_from(tmp_path / name))


@pytest.mark.parametrize("target", STORES)
def test_from_langchain_and_back(places, target):
    there = places.new(target)
    report = there.filled_from(LangChain.write(places.new("faiss")), framework="llamaindex")
    back = places.new("faiss").filled_from(there, framework="langchain")
    assert any("no place for the relationships" in remark for remark in back.remarks)
    with LlamaIndex.opened(report) as moved, LangChain.opened(back) as returned:
        moved.check(right_answers())
        returned.check(right_answers())


def plain_file(path, rows, **more):
    records = (
        {"id": IDS[n], "embedding": embed(TEXTS[n]), "content": TEXTS[n], **METADATA[n], **more}
        for n in rows
    )
    path.write_text("\n".join(map(json.dumps, records)))
    return path


@pytest.mark.parametrize("target", STORES)
def test_plain_rows_are_appended_to_its_collection_and_replace_it(places, tmp_path, target):
    place = LlamaIndex.write(places.new(target), given=nodes()[:6])
    for rows, mode in ((range(6, 12), "append"), (range(12), "overwrite")):
        source = plain_file(tmp_path / "a.jsonl", rows)
        with LlamaIndex.opened(place.filled_from(source, text="content", **{mode: True})) as moved:
            moved.check(right_answers())


def test_a_plain_tables_doc_id_is_the_source_document(places, tmp_path):
    source = plain_file(tmp_path / "a.jsonl", range(3), doc_id="manual")
    report = places.new("qdrant").filled_from(source, text="content", framework="llamaindex")
    with LlamaIndex.opened(report) as moved:
        assert [node.ref_doc_id for node in moved.nodes()] == ["manual"] * 3
        moved.store.delete("manual")
        assert moved.nodes() == []


@pytest.mark.parametrize("target", STORES)
def test_odd_metadata_and_other_kinds_of_node(places, target):
    odd = {"id": 3, "doc_id": "own", "none": None, "empty": "", "metadata": "m", "big": 2**53 + 1}
    given = nodes(metadata=[odd] * 12)[:2]
    given[1].relationships = {}
    given.append(schema.IndexNode(id_=IDS[2], text="i", index_id="x", embedding=embed("i")))
    given.append(schema.Node(id_=IDS[3], text_resource={"text": "r"}, embedding=embed("r")))
    source = LlamaIndex.write(places.new("chroma"), given=given)
    assert_works(places.new(target).filled_from(source), given)


def test_a_ranking_that_the_class_cannot_give_is_refused(written, places):
    with pytest.raises(vecconv.VecconvError, match="pass --metric cosine"):
        places.new("postgres").filled_from(written("chroma", False))
    with pytest.raises(vecconv.VecconvError, match="pass --normalize"):
        places.new("lance").filled_from(written("folder", False))
    report = places.new("lance").filled_from(written("folder", False), normalize=True)
    with LlamaIndex.opened(report, unit=False) as moved:
        assert moved.answers() == right_answers("cosine", unit=False)


def test_its_table_goes_by_either_name(written, places):
    place = places.new("postgres")
    place.filled_from(written("folder"))
    report = place.filled_from(written("folder"), collection_name="data_docs", overwrite=True)
    assert report.collection == "docs"
    for name in (None, "docs", "data_docs"):
        assert sorted(vecconv.load(place.location, collection=name).keys) == IDS
    with pytest.raises(vecconv.VecconvError, match="would not find"):
        place.filled_from(written("folder"), collection_name="no.such")


def test_a_plain_table_of_the_same_name_is_another_collection(places, tmp_path):
    place, source = places.new("postgres"), plain_file(tmp_path / "a.jsonl", range(3))
    place.filled_from(source)
    LlamaIndex.write(place)
    assert place.filled_from(source, overwrite=True).framework is None
    assert len(vecconv.load(place.location, collection="data_docs")) == 12


@pytest.mark.parametrize("store", STORES)
def test_a_sync_keeps_what_only_the_stored_nodes_have(places, tmp_path, store):
    place, source = LlamaIndex.write(places.new(store)), tmp_path / "new.jsonl"
    rows = [
        {"id": IDS[n], "embedding": embed(TEXTS[n]), "content": TEXTS[n], "page": n + (n == 4)}
        for n in range(11)
    ]
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert place.filled_from(source, sync=True).deleted == 1
    report = place.filled_from(source, sync=True)
    assert (report.added, report.changed, report.deleted) == (0, 0, 0)
    expected = whole(nodes()[:11])
    expected[IDS[4]]["metadata"]["page"] = 5
    with LlamaIndex.opened(report) as synced:
        assert whole(synced.nodes()) == expected


def test_the_text_inside_qdrants_nodes_is_a_column(written):
    source = written("qdrant").location
    assert vecconv.inspect(source).text_from == "chunk_text"
    for options in ({}, {"keep": "chunk_text"}, {"text": "chunk_text"}):
        table = vecconv.load(source, **options)
        assert sorted(table.columns["chunk_text"]) == sorted(TEXTS)


@pytest.mark.parametrize("by_file", [False, True])
def test_what_keep_leaves_out_is_not_in_the_nodes(places, tmp_path, by_file):
    given = nodes(metadata=[{"page": 1, "owner": "secret"}] * 12)
    given[0].relationships[schema.NodeRelationship.SOURCE].metadata = {"owner": "secret"}
    source, out = LlamaIndex.write(places.new("qdrant"), given=given).location, tmp_path / "a.jsonl"
    if by_file:
        vecconv.convert(source, source := tmp_path / "on.parquet")
    vecconv.convert(source, out, keep="_node_content,page")
    assert "secret" not in out.read_text()
    assert "things" not in out.read_text()
    report = places.new("chroma").filled_from(source, keep="text,_node_content,page")
    for one in given:
        del one.metadata["owner"]
    given[0].relationships[schema.NodeRelationship.SOURCE].metadata = {}
    assert_works(report, given)


@pytest.mark.parametrize("source", STORES)
def test_a_rename_reaches_into_the_nodes(written, places, source):
    inside = {"lance": "metadata.", "postgres": "metadata_."}.get(source, "")
    report = places.new("qdrant").filled_from(
        written(source), rename={f"{inside}page": f"{inside}p"}
    )
    given = nodes()
    for one in given:
        one.metadata["p"], one.excluded_llm_metadata_keys = one.metadata.pop("page"), ["p"]
    assert_works(report, given)


@pytest.mark.parametrize("source", [*STORES, "folder"])
def test_none_gives_a_column_for_the_text_and_each_field(written, tmp_path, source):
    out = tmp_path / "a.parquet"
    report = vecconv.convert(written(source).location, out, framework="none", verify=True)
    assert report.not_verified == ()
    table = vecconv.load(out)
    assert len(table.columns) == 1 + len(METADATA[3])
    row = table.keys.index(IDS[3])
    assert {cells[row] for cells in table.columns.values()} == {TEXTS[3], *METADATA[3].values()}


def test_numbers_in_a_node_stay_exact(places, tmp_path):
    given = nodes(metadata=[{"n": [2**70 + 1], "f": 1e-30}] * 12)
    source = LlamaIndex.write(places.new("postgres"), given=given)
    assert_works(places.new("postgres").filled_from(source), given)
