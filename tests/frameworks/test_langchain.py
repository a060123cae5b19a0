import json
import uuid
import zlib
from functools import cache
from pathlib import Path

import pytest

import vecconv
from tests.frameworks.applications import (
    COLLECTION,
    DIM,
    IDS,
    METADATA,
    TEXTS,
    embed,
    right_answers,
)
from tests.frameworks.langchain_application import STORES, LangChain, Model, driver_url


@pytest.fixture(scope="module")
def written(places):
    return cache(lambda store, unit=True: LangChain.write(places.new(store), unit))


@pytest.mark.parametrize("target", STORES)
@pytest.mark.parametrize("source", STORES)
def test_the_application_works_after_a_move(written, places, source, target):
    report = places.new(target).filled_from(written(source))
    assert (report.framework, report.verified, report.not_verified) == ("langchain", True, ())
    with LangChain.opened(report) as moved:
        moved.check(right_answers())


def records(rows=range(12), unit=True, **more):
    """A plain file, which shows no framework."""
    lines = [
        {
            "id": IDS[n],
            "embedding": embed(TEXTS[n], unit),
            "content": TEXTS[n],
            **METADATA[n],
            **more,
        }
        for n in rows
    ]
    (path := Path(f"{uuid.uuid4()}.jsonl")).write_text("".join(json.dumps(r) + "\n" for r in lines))
    return path


PLAIN = {"framework": "langchain", "text": "content"}


@pytest.mark.parametrize("source", ["chroma", "lance", "postgres"])
@pytest.mark.parametrize("name", ["on.parquet", "on.vecl", "on.sqlite", "on.jsonl", "on.csv"])
def test_the_mark_comes_by_way_of_a_file(written, places, source, name):
    assert vecconv.convert(written(source).location, name, verify=True).open_with is None
    found = vecconv.inspect(name)
    assert (found.framework, found.metadata) == ("langchain", {})
    with LangChain.opened(places.new("qdrant").filled_from(name)) as moved:
        assert moved.answers() == right_answers()


@pytest.mark.parametrize("target", STORES)
@pytest.mark.parametrize("metric", ["l2", "dot"])
def test_rows_of_other_lengths_keep_their_metric(places, target, metric):
    (source := places.new("qdrant")).filled_from(records(unit=False), metric=metric, **PLAIN)
    with LangChain.opened(places.new(target).filled_from(source), unit=False) as moved:
        assert moved.answers() == right_answers(metric, unit=False)


def test_a_late_row_of_another_length_keeps_the_metric(places, monkeypatch):
    monkeypatch.setattr("vecconv.stores.support.documents.pages._MOST_ROWS", 8)
    rows = {f"k{n}": embed(str(n), unit=n < 99) for n in range(100)}
    lines = (json.dumps({"id": key, "embedding": v, "text": key}) for key, v in rows.items())
    Path("in.jsonl").write_text("\n".join(lines))
    (source := places.new("chroma")).filled_from("in.jsonl", metric="l2", framework="langchain")
    assert "Distance.EUCLID" in places.new("qdrant").filled_from(source).open_with


def test_the_summary_tells_of_scores_and_ends_with_the_lines(written, places, cli):
    place = places.new("postgres")
    status, _, said = cli("convert", written("chroma").location, place.location)
    assert status == 0
    assert "scores will change" in said
    assert said.splitlines()[-1].startswith("    store = PGVector(")
    login = place.location.partition("://")[2].partition("@")[0]
    assert ":" not in login or login not in said
    assert "framework   langchain" in cli("inspect", place.location)[1]


@pytest.mark.parametrize("target", ["chroma", "lance", "postgres", "qdrant"])
def test_an_existing_target_is_written_in_its_framework(places, target):
    place = LangChain.write(places.new(target), True, None, TEXTS[:4], METADATA[:4], IDS[:4])
    named = {"collection_name": vecconv.inspect(place.location).collection, "text": "content"}
    with LangChain.opened(place.filled_from(records(range(4, 12)), append=True, **named)) as moved:
        assert moved.answers() == right_answers()
    with LangChain.opened(place.filled_from(records(), overwrite=True, **named)) as moved:
        moved.check(right_answers())


def test_collections_in_one_table_are_each_their_own(places):
    place = LangChain.write(places.new("postgres"))
    wide = {"collection_name": "wide", "framework": "langchain", "verify": True}

    def save(keys, width, **options):
        table = [{"id": key, "embedding": [0.5] * width, "text": key} for key in keys]
        Path("wide.jsonl").write_text("\n".join(map(json.dumps, table)))
        vecconv.convert("wide.jsonl", place.location, **wide, **options)
        found = vecconv.load(place.location, collection="wide")
        return sorted(found.keys), found.vectors.shape[1]

    assert save("ab", 20) == (["a", "b"], 20)
    assert save("c", 20, append=True) == (["a", "b", "c"], 20)
    assert save("ad", 30, overwrite=True) == (["a", "d"], 30)
    with pytest.raises(vecconv.VecconvError, match="already has 'wide'"):
        save("e", 30)
    with pytest.raises(vecconv.VecconvError, match="2 collections: 'docs', 'wide'"):
        vecconv.load(place.location)
    with pytest.raises(vecconv.VecconvError, match=r"another has one of these.*--drop-keys"):
        save(IDS[:1], 30, overwrite=True)
    assert len(vecconv.load(place.location, collection="wide")) == 2
    assert len(save(IDS[:1], 30, overwrite=True, drop_keys=True)[0]) == 1
    with LangChain.opened(places.new("faiss").filled_from(place, collection="docs")) as moved:
        assert moved.answers() == right_answers()


def test_pgvectorstores_table_is_kept_and_read(written, places):
    from langchain_postgres import Column, PGEngine, PGVectorStore

    engine = PGEngine.from_connection_string(driver_url(place := places.new("postgres")))
    engine.init_vectorstore_table(COLLECTION, DIM, metadata_columns=[Column("source", "TEXT")])
    store = PGVectorStore.create_sync(engine, Model(), COLLECTION, metadata_columns=["source"])
    store.add_texts(["old"], [{"source": "old.pdf"}])
    report = place.filled_from(written("chroma"), overwrite=True)
    with LangChain.opened(places.new("qdrant").filled_from(place)) as moved:
        assert moved.answers() == right_answers()
    with LangChain.opened(report) as moved:
        assert isinstance(moved.store, PGVectorStore)
        moved.check(right_answers())


def test_no_bookkeeping_shows_in_chroma(places):
    odd = {"nested": {"a": [1]}, "ratio": 0.12345678901234566}
    report = (place := places.new("chroma")).filled_from(records(**odd), **PLAIN)
    assert any("'nested'" in said and "cannot filter" in said for said in report.remarks)
    with LangChain.opened(report) as moved:
        assert moved.search(TEXTS[0], 1)[0][2].keys() == {*METADATA[0], *odd}
    with LangChain.opened(places.new("faiss").filled_from(place)) as moved:
        assert moved.search(TEXTS[0], 1)[0][2] == METADATA[0] | odd


@pytest.mark.parametrize("target", STORES)
def test_documents_without_metadata(places, target):
    source = LangChain.write(places.new("qdrant"), metadata=None)
    with LangChain.opened(places.new(target).filled_from(source)) as moved:
        assert moved.search(TEXTS[2], 1)[0][:2] == (IDS[2], TEXTS[2])
        moved.store.add_texts(["new"])
        assert moved.search("new", 1)[0][1] == "new"


def test_a_uuid_without_hyphens_still_names_its_point(places):
    ids = [uuid.UUID(key).hex for key in IDS]
    source = LangChain.write(places.new("faiss"), ids=ids)
    with LangChain.opened(places.new("qdrant").filled_from(source)) as moved:
        assert moved.answers() == right_answers()


def test_an_index_gets_its_pickle_beside_it_and_a_folder_is_replaced(written, places):
    with LangChain.opened(vecconv.convert(written("qdrant").location, "x.faiss")) as moved:
        assert moved.answers() == right_answers()
    assert sorted(path.name for path in Path().iterdir()) == ["x.faiss", "x.pkl"]
    place = LangChain.write(places.new("faiss"), texts=["old"], metadata=None, ids=None)
    with pytest.raises(vecconv.VecconvError):
        place.filled_from(written("qdrant"))
    with LangChain.opened(place.filled_from(records(), text="content", overwrite=True)) as moved:
        moved.check(right_answers())


def test_none_gives_plain_columns_and_chroma_points_to_the_flag(written, places):
    (plain := places.new("postgres")).filled_from(written("qdrant"), framework="none")
    found = vecconv.inspect(plain.location)
    assert (found.framework, found.columns) == (None, ["page_content", *METADATA[3]])
    unmarked = LangChain.write(places.new("chroma"), name="mine")
    report = places.new("qdrant").filled_from(unmarked)
    assert report.framework is None
    assert any("--framework langchain" in said for said in report.remarks)
    with LangChain.opened(
        places.new("qdrant").filled_from(unmarked, framework="langchain")
    ) as moved:
        assert moved.answers() == right_answers()


def test_what_no_framework_could_open_is_refused(file):
    textless = file("a 1 2\nb 3 4\n")
    with pytest.raises(vecconv.VecconvError, match=r"needs a text.*--text"):
        vecconv.convert(textless, "out", target_format="faiss", framework="langchain")
    with pytest.raises(vecconv.VecconvError, match="does not apply to parquet; write to chroma"):
        vecconv.convert(textless, "out.parquet", framework="langchain")
    assert list(Path().iterdir()) == [Path(textless.name)]


def test_the_older_table_gives_the_documents_own_ids(places):
    import psycopg

    with psycopg.connect((place := LangChain.write(places.new("postgres"))).location) as server:
        server.execute("""
            ALTER TABLE langchain_pg_embedding DROP CONSTRAINT langchain_pg_embedding_pkey,
                ADD uuid uuid PRIMARY KEY DEFAULT gen_random_uuid();
            ALTER TABLE langchain_pg_embedding RENAME id TO custom_id""")
    with LangChain.opened(places.new("faiss").filled_from(place)) as moved:
        assert moved.answers() == right_answers()
    with pytest.raises(vecconv.VecconvError, match="not as langchain-postgres makes it"):
        place.filled_from(records(), collection_name="new", **PLAIN)


def test_a_hybrid_collection_keeps_its_sparse_vectors_out_of_the_metadata(places):
    from langchain_qdrant import QdrantVectorStore, SparseEmbeddings, SparseVector

    class Words(SparseEmbeddings):
        def embed_query(self, text):
            return SparseVector(indices=[zlib.crc32(text.encode()) % 9999], values=[1.0])

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    hybrid, source = {"sparse_embedding": Words(), "retrieval_mode": "hybrid"}, places.new("qdrant")
    named = {"path": source.location, "collection_name": COLLECTION}
    QdrantVectorStore.from_texts(TEXTS, Model(), METADATA, IDS, **named, **hybrid).client.close()
    with LangChain.opened(places.new("qdrant").filled_from(source)) as moved:
        assert moved.answers() == right_answers()
        sparse = hybrid | {"retrieval_mode": "sparse"}
        by_words = QdrantVectorStore(moved.store.client, COLLECTION, **sparse)
        assert by_words.similarity_search(TEXTS[7], 1)[0].page_content == TEXTS[7]
    with pytest.raises(vecconv.VecconvError, match="--keep 'page_content,metadata'"):
        places.new("faiss").filled_from(source)
    report = places.new("faiss").filled_from(source, keep="page_content,metadata")
    with LangChain.opened(report) as moved:
        assert moved.answers() == right_answers()


@pytest.mark.parametrize("store", [store for store in STORES if store != "faiss"])
def test_a_sync_keeps_the_layout_and_the_metadata_that_the_source_lacks(places, store):
    place = places.new(store)
    given = {"sync": True, "text": "content"}
    place.filled_from(records(range(1, 12), owner="me"), framework="langchain", **given)
    lines = [json.loads(line) for line in records(range(11)).read_text().splitlines()]
    lines[4]["page"] = 44
    (source := Path("new.jsonl")).write_text("".join(json.dumps(line) + "\n" for line in lines))
    report = place.filled_from(source, **given)
    assert (report.added, report.changed, report.deleted) == (1, 1, 1)
    report = place.filled_from(source, **given)
    assert (report.added, report.changed, report.deleted) == (0, 0, 0)
    with LangChain.opened(report) as synced:
        found = {key: metadata for key, _, metadata in synced.search(TEXTS[0], 20)}
    kept = {IDS[n]: METADATA[n] | {"owner": "me"} for n in range(1, 11)}
    assert found == kept | {IDS[0]: METADATA[0], IDS[4]: kept[IDS[4]] | {"page": 44}}


def test_a_faiss_folder_keeps_the_model_also_when_the_application_saves_it(written, places):
    report = (place := places.new("faiss")).filled_from(written("qdrant"), meta={"model": "m-1"})
    assert report.warnings == ()
    with LangChain.opened(report) as moved:
        moved.check(right_answers())
        moved.store.save_local(place.location)
    assert vecconv.inspect(place.location).metadata == {"model": "m-1"}


def test_fields_keep_their_names_when_moved_aside_or_picked(written, places):
    source = LangChain.write(places.new("chroma"), metadata=[{"id": "own", "a": 1}] * 12)
    vecconv.convert(source.location, "on.parquet")
    with LangChain.opened(places.new("faiss").filled_from("on.parquet")) as moved:
        assert moved.search(TEXTS[0], 1)[0][2] == {"id": "own", "a": 1}
    report = places.new("faiss").filled_from(written("qdrant"), keep="page_content,metadata.page")
    with LangChain.opened(report) as moved:
        assert moved.search(TEXTS[2], 1)[0][2] == {"page": 2}
