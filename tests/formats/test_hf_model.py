import json

import numpy as np
import pytest
from safetensors.numpy import save

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns

TABLE = "model.embed_tokens.weight"
IDS = {key: row for row, key in enumerate(KEYS)}
INDEX = "model.safetensors.index.json"
OTHERS = {"lm_head.weight": -VALUES, "position_embeddings.weight": np.ones((9, 3), np.float32)}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.fixture
def folder(tmp_path):
    """A model of these tensors, with files added, replaced or (by None) left out."""

    def make(tensors=None, files=None):
        usual = {
            "config.json": {},
            "vocab.json": IDS,
            "model.safetensors": save(tensors or {TABLE: VALUES, **OTHERS}),
        }
        for name, content in (usual | (files or {})).items():
            if content is not None:
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                (tmp_path / name).write_bytes(data)
        return tmp_path

    return make


@pytest.mark.parametrize(
    "name",
    [
        TABLE,
        "bert.embeddings.word_embeddings.weight",
        "wte.weight",
        "gpt_neox.embed_in.weight",
        "backbone.embeddings.weight",
        "embeddings",
    ],
)
def test_the_table_is_found_by_its_name(folder, name):
    path = folder({name: VALUES, **OTHERS})
    assert_table(vecconv.load(path))
    assert vecconv.inspect(path).format == "hf-model"


def test_converting_keeps_the_type(folder, tmp_path):
    vecconv.convert(folder({TABLE: VALUES.astype(np.float16)}), tmp_path / "out.safetensors")
    assert_table(vecconv.load(tmp_path / "out.safetensors"), KEYS, VALUES.astype(np.float16))


def test_two_tables_need_a_choice_unless_one_is_shared(folder):
    tensors = {"encoder.embed_tokens.weight": VALUES, "decoder.embed_tokens.weight": -VALUES}
    path = folder(tensors)
    assert "choose with --vector" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="decoder.embed_tokens.weight"), KEYS, -VALUES)
    assert_table(vecconv.load(folder({**tensors, "shared.weight": 2 * VALUES})), KEYS, 2 * VALUES)


def test_a_wrong_choice(folder):
    path = folder({TABLE: VALUES, "short": VALUES[:2]})
    assert f"those tall enough: '{TABLE}'" in refusal(vecconv.load, path, vector="nope")
    assert "2 rows, but the vocabulary needs 3" in refusal(vecconv.load, path, vector="short")


def test_of_many_shards_only_the_one_with_the_table_is_needed(folder):
    index = {"weight_map": {TABLE: "2.safetensors", "lm_head.weight": "1.safetensors"}}
    shard = save({TABLE: VALUES})
    path = folder(files={"model.safetensors": None, INDEX: index, "2.safetensors": shard})
    assert_table(vecconv.load(path))
    assert "'1.safetensors', which is not" in refusal(vecconv.load, path, vector="lm_head.weight")
    (path / INDEX).unlink()
    assert_table(vecconv.load(path))


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer.json": {"model": {"vocab": IDS}}, "vocab.json": {"stale": 0}},
        {"vocab.json": None, "vocab.txt": "\ufeffoak\r\nélm\r\n山\r\n\r\n".encode()},
        {"vocab.json": {"oak": 0, "élm": 1}, "added_tokens.json": {"山": 2}},
        {
            "tokenizer.json": {"model": {"vocab": {"oak": 0, "élm": 1}}},
            "tokenizer_config.json": {"added_tokens_decoder": {"2": {"content": "山"}}},
        },
    ],
)
def test_the_vocabulary_and_its_added_tokens(folder, files):
    assert_table(vecconv.load(folder(files=files)))


@pytest.mark.parametrize("limit", [None, 0, 3, 1200, 5000])
def test_rows_without_a_token_are_left_out(folder, limit):
    keys, vectors = random_table(2000, 1000)
    rows = [*range(1, 600), *range(700, 1400), 1405]
    path = folder({TABLE: vectors}, {"vocab.json": {keys[row]: row for row in rows}})
    with warns("left out: 700 of 2,000 .such as id 0"):
        table = vecconv.load(path, limit=limit)
    assert_table(table, [keys[row] for row in rows[:limit]], vectors[rows[:limit]])


def test_an_added_token_without_a_row(folder):
    with warns("no row in the table were left out: 1 .such as '<pad>', id 3"):
        assert_table(vecconv.load(folder(files={"added_tokens.json": {"<pad>": 3}})))


def test_model2vec_weights_are_mentioned(folder):
    with warns("'weights' tensor is not applied"):
        assert_table(vecconv.load(folder({"embeddings": VALUES, "weights": np.ones(3)})))


def sharded(index, **more):
    return {"model.safetensors": None, INDEX: index, "1.safetensors": save(OTHERS), **more}


BAD_FOLDERS = {
    "expected a pickle": {"model.safetensors": None, "pytorch_model.bin": b"PK"},
    "or pytorch_model.bin, found neither": {"model.safetensors": None},
    "git lfs pull": {"model.safetensors": LFS_POINTER},
    "starts 'version https://git-lfs": {"tokenizer.json": LFS_POINTER},
    "cut short": {"model.safetensors": save({TABLE: VALUES})[:-1]},
    "choose with --vector": {"model.safetensors": save(OTHERS)},
    "none has a row for each": {"model.safetensors": save({"bias": VALUES[0]})},
    "do not belong together": {"vocab.json": {**IDS, "more": 3}},
    "quantized": {"model.safetensors": save({TABLE: np.ones((3, 3), np.uint32)})},
    "codebook": {"model.safetensors": save({"embeddings": VALUES, "mapping": np.arange(3)})},
    "only a SentencePiece model": {"vocab.json": None, "spiece.model": b"\n"},
    "a count after each token": {"vocab.json": None, "vocab.txt": b"a 9\nb 8\n"},
    "holds no tokens": {"vocab.json": {}},
    "expected a 'weight_map'": sharded({"weight_map": {TABLE: 1}}),
    "not in the folder": sharded({"weight_map": {TABLE: "../1.safetensors"}}),
    "fetch both again": sharded({"weight_map": {TABLE: "1.safetensors"}}),
    "both hold": sharded(None, **{"2.safetensors": save(OTHERS)}),
}


@pytest.mark.parametrize("problem", BAD_FOLDERS)
def test_a_bad_folder_is_refused_with_the_cause(folder, problem):
    assert problem in refusal(vecconv.load, folder(files=BAD_FOLDERS[problem]))
