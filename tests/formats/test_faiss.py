"""Indexes that FAISS wrote are read, and FAISS searches those that we write."""

import pickle

import faiss
import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.support import any_warnings, assert_table, random_table, refusal, remarks, warns

ROWS, DIM = 700, 16
NAMES, VECTORS = random_table(ROWS, DIM)
UNIT = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
IDS = np.random.default_rng(1).permutation(ROWS) * 10**10 - 7
BITS = np.packbits(VECTORS > 0, axis=1)


def built(factory, ids=None, metric=faiss.METRIC_L2):
    is_binary = "B" in factory
    rows = BITS if is_binary else VECTORS
    index = faiss.index_binary_factory(DIM, factory) if is_binary else None
    index = index or faiss.index_factory(DIM, factory, metric)
    index.train(rows)
    index.add(rows) if ids is None else index.add_with_ids(rows, ids)
    return index


def written(file, index):
    is_binary = isinstance(index, faiss.IndexBinary)
    serialize = faiss.serialize_index_binary if is_binary else faiss.serialize_index
    return file(serialize(index).tobytes(), "nameless")


def with_ids(ids, vectors=VECTORS):
    return pa.table({"id": ids, "embedding": list(vectors)})


def keys_of(ids):
    return list(map(str, ids))


@pytest.mark.parametrize("factory", ["Flat", "HNSW8", "IVF4,Flat", "PQ4x4,RFlat", "BFlat", "BIVF4"])
def test_exact_indexes_without_ids(file, factory):
    table = vecconv.load(written(file, built(factory)))
    assert_table(table, None, BITS if "B" in factory else VECTORS)


@pytest.mark.parametrize(
    "factory", ["IDMap,Flat", "IDMap2,Flat", "IDMap2,HNSW8", "IDMap,IVF4,Flat", "IDMap,BFlat"]
)
def test_an_id_map_gives_the_keys(file, factory):
    path, rows = written(file, built(factory, IDS)), BITS if "B" in factory else VECTORS
    assert_table(vecconv.load(path), keys_of(IDS), rows)
    assert_table(vecconv.open(path), keys_of(IDS), rows)


def test_inverted_lists_give_every_row_in_the_order_of_the_ids(file):
    index = built("IVF4,Flat", IDS)
    index.remove_ids(IDS[:5])
    order = 5 + np.argsort(IDS[5:])
    assert_table(vecconv.load(written(file, index)), keys_of(IDS[order]), VECTORS[order])


@pytest.mark.parametrize(
    "factory", ["SQ8", "HNSW8,SQfp16", "IVF4,PQ4x4", "IVF4,PQ8x4fs", "PCA8,Flat"]
)
def test_quantized_indexes_are_decoded_with_a_warning(file, factory):
    index = built(factory)
    with warns("so the values are approximate"):
        table = vecconv.load(written(file, index))
    assert np.allclose(table.vectors, index.reconstruct_n(0, ROWS), atol=1e-5)


def test_the_metric_travels_to_the_next_index(file, tmp_path):
    for factory, metric in ("Flat", faiss.METRIC_L2), ("L2norm,Flat", faiss.METRIC_INNER_PRODUCT):
        vecconv.convert(written(file, built(factory)), out := tmp_path / f"{metric}.faiss")
        assert faiss.read_index(str(out)).metric_type == metric


def test_an_id_map_that_has_lost_step_with_its_lists(file):
    index = built("IDMap,IVF4,Flat", IDS)
    index.remove_ids(IDS[:5])
    assert index.search(VECTORS[5:6], 1)[1][0, 0] != IDS[5]
    assert "as after remove_ids" in refusal(vecconv.load, written(file, index))


@pytest.mark.parametrize("factory", ["IDMap,Flat", "IDMap,HNSW8"])
def test_an_index_in_a_pickle(file, factory):
    index = built(factory, IDS)
    for content, read in (index, vecconv.load), (faiss.serialize_index(index), vecconv.open):
        assert_table(read(file(pickle.dumps(content), "t.pkl")), keys_of(IDS), VECTORS)


def test_hashes_are_not_given_as_vectors(file):
    assert "keeps hashes" in refusal(vecconv.load, written(file, built("LSH")))


def test_a_path_inside_an_index_is_not_followed(file, tmp_path):
    index = faiss.index_factory(DIM, "IVF4,Flat")
    index.train(VECTORS)
    lists = faiss.OnDiskInvertedLists(4, index.code_size, str(tmp_path / "lists"))
    index.replace_invlists(lists, False)
    index.add(VECTORS)
    assert "is never followed" in refusal(vecconv.load, written(file, index))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: data + b"\0",
        lambda data: data[:13] + b"\x7f" + data[14:],  # the rows
        lambda data: data[:40] + b"\x7f" + data[41:],  # the lists, or the values
    ],
)
@pytest.mark.parametrize("factory", ["Flat", "IVF4,Flat"])
def test_damage_is_an_error(file, factory, damage):
    assert "damaged" in refusal(
        vecconv.load, file(damage(written(file, built(factory)).read_bytes()))
    )


def test_flat_indexes_are_the_bytes_that_faiss_writes(file, tmp_path):
    out = tmp_path / "a.faiss"
    for factory, table, options in [
        ("Flat", VECTORS, {"metric": "l2"}),
        ("IDMap2,Flat", with_ids(IDS), {"metric": "l2"}),
        ("BFlat", BITS, {"index": "BFlat"}),
    ]:
        vecconv.save(out, table, overwrite=True, verify=True, **options)
        index = built(factory, IDS if "IDMap" in factory else None)
        assert out.read_bytes() == written(file, index).read_bytes()
    assert not (tmp_path / "a.faiss.keys.txt").exists()


@pytest.mark.parametrize("factory", [None, "HNSW8", "IVF4,Flat", "IDMap,IVF4,Flat", "NSG8"])
def test_faiss_finds_each_row_under_its_id(tmp_path, factory):
    vecconv.save(out := tmp_path / "a.faiss", with_ids(IDS, UNIT), index=factory)
    assert (faiss.read_index(str(out)).search(UNIT, 1)[1][:, 0] == IDS).mean() > 0.95
    assert np.array_equal(vecconv.load(out)[keys_of(IDS)], UNIT)


def test_text_keys_go_to_the_key_file(tmp_path):
    report = vecconv.save(tmp_path / "a.faiss", UNIT, NAMES, index="IVF4,Flat", verify=True)
    assert report.keys_file.endswith("a.faiss.keys.txt")


def test_ids_that_count_from_zero_stay_keys_in_inverted_lists(tmp_path):
    table = with_ids(range(ROWS), UNIT)
    assert vecconv.save(tmp_path / "a.faiss", table, index="IVF4,Flat", verify=True).verified


def test_verify_of_ids_out_of_order_needs_an_id_map(tmp_path):
    out, table = tmp_path / "a.faiss", with_ids(IDS, UNIT)
    message = refusal(vecconv.save, out, table, index="IVF4,Flat", verify=True)
    assert "--index IDMap,IVF4,Flat does" in message
    assert vecconv.save(out, table, index="IDMap,IVF4,Flat", verify=True).verified


@pytest.mark.parametrize("ids", [[3, -1], pa.array([3, 2**63], pa.uint64())])
def test_integers_that_are_no_ids_need_a_key_file(tmp_path, ids):
    out, table = tmp_path / "a.faiss", with_ids(ids, UNIT[:2])
    assert "--keys-out FILE" in refusal(vecconv.save, out, table)
    vecconv.save(out, table, keys_out=tmp_path / "a.faiss.keys.txt")
    assert_table(vecconv.load(out), keys_of(table["id"]), UNIT[:2])


def test_values_change_for_cosine_only_on_request(tmp_path):
    vecconv.save(kept := tmp_path / "kept.faiss", VECTORS, metric="dot")
    assert_table(vecconv.load(kept), None, VECTORS)
    with warns(f"700 rows scaled .largest change {abs(VECTORS - UNIT).max():.3g}"):
        vecconv.convert(kept, out := tmp_path / "a.faiss", metric="cosine")
    scores, _ = faiss.read_index(str(out)).search(UNIT[:9], 3)
    assert np.allclose(scores, -np.sort(-UNIT[:9] @ UNIT.T)[:, :3], atol=1e-6)
    options = {"metric": "cosine", "verify": True, "overwrite": True}
    assert "add --normalize" in refusal(vecconv.convert, kept, out, **options)
    assert vecconv.convert(kept, out, normalize=True, **options).verified


def test_a_quantized_index_is_trained_and_says_that_it_loses(tmp_path):
    with remarks(r"does not keep its vectors exactly \(IndexIVFPQ\)"):
        vecconv.save(out := tmp_path / "a.faiss", UNIT, index="IVF4,PQ8x4")
    assert (faiss.read_index(str(out)).search(UNIT, 1)[1][:, 0] == np.arange(ROWS)).mean() > 0.8


def test_binary_indexes_take_packed_bits(tmp_path):
    vecconv.save(out := tmp_path / "a.faiss", with_ids(IDS, BITS), index="BHNSW8", verify=True)
    assert faiss.read_index_binary(str(out)).ntotal == ROWS
    assert "takes rows of uint8" in refusal(vecconv.save, tmp_path / "b.faiss", UNIT, index="BFlat")


@pytest.mark.parametrize(
    ("factory", "cause"),
    [("Flot", "could not parse"), ("PQ5", "rows of 16 values"), ("IVF999,Flat", "from 700 rows")],
)
def test_an_index_that_cannot_be_built(tmp_path, factory, cause):
    with any_warnings():
        assert cause in refusal(vecconv.save, tmp_path / "a.faiss", UNIT, index=factory)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("factory", ["PCAW16,Flat", "IDMap,PCAWR8,Flat"])
def test_whitening_is_refused(file, factory):
    path = written(file, built(factory, IDS if "IDMap" in factory else None))
    assert "whitens its vectors" in refusal(vecconv.load, path)


@pytest.mark.parametrize("factory", ["Flat", "HNSW8", "IDMap,Flat"])
@pytest.mark.parametrize("metric", [faiss.METRIC_L1, faiss.METRIC_Linf, faiss.METRIC_Canberra])
def test_a_further_metric_gives_the_same_neighbours(file, tmp_path, factory, metric):
    ids, out = IDS if "IDMap" in factory else None, tmp_path / "out.faiss"
    vecconv.convert(written(file, built(factory, ids, metric)), out)
    exact = built("Flat" if ids is None else factory, ids, metric)
    found = faiss.read_index(str(out)).search(VECTORS[:9], 5)
    assert np.array_equal(found[1], exact.search(VECTORS[:9], 5)[1])


@pytest.mark.parametrize(
    ("metric", "name", "index"), [(faiss.METRIC_L1, "l1", "HNSW8"), (faiss.METRIC_Lp, "lp", None)]
)
def test_a_further_metric_is_not_taken_for_another(file, tmp_path, metric, name, index):
    path, out = written(file, built("Flat", metric=metric)), tmp_path / "out.faiss"
    assert f"searched by {name}," in refusal(vecconv.convert, path, out, index=index)
    assert f"searched by {name}," in refusal(vecconv.shrink, path)
    vecconv.convert(path, out, index=index, metric="l2")
    assert faiss.read_index(str(out)).metric_type == faiss.METRIC_L2
