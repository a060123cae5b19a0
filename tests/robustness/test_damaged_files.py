"""Whatever the bytes: a table or a VecconvError, with no hang and no large allocation."""

import json
import pickle
import random
import re
import tracemalloc
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from gguf import quantize
from safetensors.numpy import load_file, save_file

import vecconv
from tests.columns import EVERY_TYPE, table_with
from tests.formats.test_faiss_langchain import saved as langchain_folder
from tests.formats.test_fasttext import model as fasttext_model
from tests.formats.test_gguf import TABLE as GGUF_TABLE
from tests.formats.test_gguf import Kind
from tests.formats.test_gguf import model as gguf_model
from tests.robustness.samples import EFFORT, WRITABLE, mangled, sample_file
from tests.support import any_warnings, random_table

pytestmark = pytest.mark.timeout(120 * EFFORT)
FROZEN = Path(__file__).parents[1] / "compatibility/frozen/maps"
GUARANTEES = (Path(__file__).parents[2] / "docs/guarantees.md").read_text("utf-8")


def documented(what):
    return re.findall(r"`([\w-]+)`", re.search(rf"^\| {what}.*", GUARANTEES, re.M)[0])


@pytest.mark.parametrize("name", WRITABLE)
def test_a_cut_at_any_byte_is_seen_except_where_the_docs_say(tmp_path, name):
    path, vectors = sample_file(tmp_path, name, with_keys=False)
    whole, rows_lost, digits_lost = path.read_bytes(), False, False
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with any_warnings(), suppress(vecconv.VecconvError):
            found = vecconv.load(path, format=name).vectors
            if len(found) > 1:  # a lone row that is cut is read as a narrower one
                assert np.array_equal(found.ravel()[:-1], vectors[: len(found)].ravel()[:-1]), size
                rows_lost |= len(found) < len(vectors)
                digits_lost |= bool(found[-1, -1] != vectors[len(found) - 1, -1])
    assert rows_lost == (name in documented("between rows"))
    assert digits_lost == (name in documented("in the last value"))


def fuzz(path, read, rounds=40):
    """`read` gets a source of chance, and returns a table."""
    whole, chance, refused = path.read_bytes(), random.Random(path.name), 0
    with any_warnings():
        read(chance)
        tracemalloc.start()
        try:
            for _ in range(rounds * EFFORT):
                path.write_bytes(mangled(whole, chance))
                try:
                    table = read(chance)
                    assert len(np.asarray(table.vectors)) == len(list(table.keys or table.vectors))
                    del table  # Windows cannot rewrite a file that is mapped
                except vecconv.VecconvError:
                    refused += 1
                assert tracemalloc.get_traced_memory()[1] < 100 << 20
        finally:
            tracemalloc.stop()
    assert refused


@pytest.mark.parametrize("name", [*WRITABLE, "fasttext"])
def test_mangled_files(tmp_path, file, name):
    if name == "fasttext":
        path = file(fasttext_model(buckets=7), "model.bin")
    else:
        path, _ = sample_file(tmp_path, name, rows=6, dim=9, with_keys=False)

    def read(chance):
        options = chance.choice(({}, {}, {"on_bad_row": "skip", "ignore_count": True}))
        function = chance.choice((vecconv.load, vecconv.load, vecconv.open))
        return function(path, format=chance.choice((None, name, name)), **options)

    fuzz(path, read)


def pickled_samples():
    keys, vectors = random_table(6, 9)
    records = [
        {"id": k, "vector": v.tolist(), "at": date.min} for k, v in zip(keys, vectors, strict=True)
    ]
    frozen = (Path(__file__).parents[1] / "formats/pickled/frozen").iterdir()
    return {
        "dict.pkl": pickle.dumps(dict(zip(keys, vectors, strict=True)), 2),
        "lists.pkl": pickle.dumps({"ids": np.array(keys), "vectors": vectors}, 5),
        "records.pkl": pickle.dumps(records, 4),
        **{path.name: path.read_bytes() for path in frozen},
    }


@pytest.mark.parametrize("name", sorted(pickled_samples()))
def test_mangled_pickles(file, name):
    path = file(pickled_samples()[name], name)
    fuzz(path, lambda chance: vecconv.load(path, on_bad_row=chance.choice(("error", "skip"))))


def test_a_mangled_gensim_model(tmp_path):
    models, path = pytest.importorskip("gensim.models"), tmp_path / "m.model"
    models.FastText([["a", "bc"]], vector_size=2, min_count=1, bucket=5).wv.save(str(path))
    fuzz(path, lambda _: vecconv.load(path))


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "map1-mlp.safetensors"])
def test_mangled_models_and_maps(tmp_path, file, name):
    map = file((FROZEN / "map1-mlp.safetensors").read_bytes(), "map1-mlp.safetensors")
    width = len(load_file(map)["centre"])
    save_file({"wte.weight": np.ones((3, width), "f4")}, tmp_path / "model.safetensors")
    tokens = {"model": {"vocab": {"a": 0, "b": 1}}, "added_tokens": [{"id": 2, "content": "c"}]}
    file(json.dumps(tokens), "tokenizer.json")
    file("{}", "config.json")
    fuzz(tmp_path / name, lambda _: vecconv.load(tmp_path, map=map))


@pytest.mark.parametrize("kind", [None, Kind.Q8_0])
def test_mangled_gguf(tmp_path, kind):
    path = gguf_model(tmp_path, quantize(GGUF_TABLE, kind or Kind.F32), kind=kind)
    fuzz(path, lambda chance: chance.choice((vecconv.load, vecconv.open))(path))


@pytest.mark.parametrize("name", ["a.arrow", "a.arrows"])
def test_mangled_arrow_columns(tmp_path, name):
    vecconv.save(path := tmp_path / name, table_with(**EVERY_TYPE))

    def read(chance):
        table = chance.choice((vecconv.load, vecconv.open))(path)
        table.to_arrow().validate(full=True)
        return table

    fuzz(path, read)


@pytest.mark.parametrize("factory", ["IVF2,SQ8", "HNSW4"])
def test_mangled_indexes_that_faiss_reads(tmp_path, factory):
    with any_warnings():
        vecconv.save(
            path := tmp_path / "a.faiss", random_table(9, 4)[1], index=factory, metric="l2"
        )
    fuzz(path, lambda _: vecconv.load(path), rounds=6)  # each starts a process


def test_mangled_langchain_documents(tmp_path):
    fuzz(langchain_folder(tmp_path) / "index.pkl", lambda _: vecconv.load(tmp_path))
