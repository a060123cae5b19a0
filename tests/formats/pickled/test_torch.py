"""Files that torch writes. It is large, so only .ci/run installs it; frozen/ has two of them."""

import json
import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns

FROZEN = Path(__file__).parent / "frozen"


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["zip", "legacy", "pickle"])
def saved(request, torch, tmp_path):
    def save(value, path=tmp_path / "t.pt"):
        if request.param == "pickle":
            path.write_bytes(pickle.dumps(value))
        else:
            torch.save(value, path, _use_new_zipfile_serialization=request.param == "zip")
        return path

    return save


@pytest.mark.parametrize("name", ["torch-zip.pt", "torch-legacy.pt"])
def test_files_that_torch_wrote_need_no_torch(name, file):
    assert_table(vecconv.load(file((FROZEN / name).read_bytes(), "unnamed")))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int8", "int64"])
def test_types(torch, saved, dtype):
    tensor = torch.tensor(VALUES * 8).to(getattr(torch, dtype))
    wanted = (VALUES * 8).astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    assert_table(vecconv.load(saved(tensor)), None, wanted)


VIEWS = {
    "whole": lambda t: t,
    "rows": lambda t: t[100:900],
    "every other": lambda t: t[1::2, 3::5],
    "far apart": lambda t: t[::50, :2],
    "turned": lambda t: t.T,
    "turned part": lambda t: t.T[5:, 7:],
    "first token": lambda t: t.reshape(100, 20, 600)[:, 0],
    "batches of one": lambda t: t[:, None],
    "repeated": lambda t: t[:1].expand(5, 600),
}


@pytest.mark.parametrize("view", VIEWS)
def test_views(torch, saved, view):
    tensor = VIEWS[view](torch.tensor(random_table(2000, 600)[1]))
    wanted = tensor.reshape(len(tensor), -1).contiguous().numpy()
    for read in (vecconv.load, vecconv.open):
        assert_table(read(saved(tensor)), None, wanted)


def test_tensors_with_keys(torch, saved):
    matrix = torch.tensor(VALUES)
    assert_table(vecconv.load(saved(dict(zip(KEYS, matrix, strict=True)))))
    table = vecconv.load(saved({"ids": KEYS, "emb": matrix, "label": torch.tensor([1, 0, 1])}))
    assert_table(table)
    assert list(table.columns["label"]) == [1, 0, 1]
    assert_table(vecconv.load(saved({"ids": torch.arange(3), "x": matrix})), ["0", "1", "2"])
    with warns("also holds '3'"):  # torchtext's cache
        assert_table(vecconv.load(saved((KEYS, {k: n for n, k in enumerate(KEYS)}, matrix, 3))))


def test_a_state_dict_chooses_as_safetensors_does(torch, saved):
    layers = {"embed": torch.nn.Embedding.from_pretrained(torch.tensor(VALUES))}
    model = torch.nn.ModuleDict(layers | {"out": torch.nn.Linear(3, 3)})
    for value, start in [
        (model.state_dict(), ""),
        (model, ""),
        ({"model": model.state_dict(), "epoch": 3}, "model."),
    ]:
        path = saved(value)
        listed = f"'{start}embed.weight', '{start}out.weight'; choose with --vector"
        assert listed in refusal(vecconv.load, path)
        table = vecconv.load(path, vector="embed.weight")
        assert_table(table, None)
        assert not table.columns
    with warns("also holds 'bias', not read"):
        assert not vecconv.load(saved(model["out"].state_dict())).columns


def test_what_is_not_read_is_named(torch, saved):
    matrix = torch.tensor(VALUES)
    assert "sparse" in refusal(vecconv.load, saved(matrix.to_sparse()))
    assert "negation" in refusal(vecconv.load, saved(torch._neg_view(matrix)))
    assert "type bool" in refusal(vecconv.load, saved(matrix > 0))
    assert "16 times" in refusal(vecconv.load, saved(matrix[:1].expand(10**9, 3)))


@pytest.mark.parametrize("sharded", [False, True])
def test_a_model_folder(torch, saved, tmp_path, file, sharded):
    name = "pytorch_model-00001-of-00002.bin" if sharded else "pytorch_model.bin"
    saved({"wte.weight": torch.tensor(VALUES), "head.weight": torch.ones(3, 3)}, tmp_path / name)
    if sharded:
        files = {"wte.weight": name, "other": "pytorch_model-00002-of-00002.bin"}
        file(json.dumps({"weight_map": files}), "pytorch_model.bin.index.json")
    file("\n".join(KEYS), "vocab.txt")
    assert_table(vecconv.load(tmp_path))


def rezipped(path, change, compression=zipfile.ZIP_STORED):
    with (
        zipfile.ZipFile(FROZEN / "torch-zip.pt") as old,
        zipfile.ZipFile(path, "w", compression) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def test_a_view_past_its_storage(tmp_path):
    path = rezipped(tmp_path / "t.pt", lambda _, data: data.replace(b"K\3K\3\x86", b"K\4K\3\x86"))
    assert "reaches past the end of its storage" in refusal(vecconv.load, path)


def test_a_file_from_a_big_endian_machine(tmp_path):
    def swap(name, data):
        if "/data/" in name:
            return np.frombuffer(data, "<f4").astype(">f4").tobytes()
        return b"big" if name.endswith("byteorder") else data

    assert_table(vecconv.load(rezipped(tmp_path / "t.pt", swap)))


def test_damage(tmp_path, file):
    whole = (FROZEN / "torch-zip.pt").read_bytes()
    for part in (VALUES.tobytes(), b"oak"):
        path = file(whole.replace(part, b"\1" + part[1:]), "t.pt")
        assert "expected the CRC-32" in refusal(vecconv.load, path)
    assert "zip" in refusal(vecconv.load, file(whole[:-30], "t.pt"))
    legacy = (FROZEN / "torch-legacy.pt").read_bytes()
    assert "cut short" in refusal(vecconv.load, file(legacy[:-1], "t.pt"))
    path = rezipped(tmp_path / "t.pt", lambda _, data: data, zipfile.ZIP_DEFLATED)
    assert "without compression" in refusal(vecconv.load, path)


def test_ids_that_are_tensors_of_their_own(torch, tmp_path):
    ids, rows = torch.tensor([7, 3, 9]), torch.tensor(VALUES)
    for content in {"ids": list(ids), "vectors": rows}, dict(zip(ids, rows, strict=True)):
        torch.save(content, tmp_path / "t.pt")
        assert_table(vecconv.load(tmp_path / "t.pt"), ["7", "3", "9"])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_layers_weights_in_memory(torch, dtype):
    weights = torch.nn.Parameter(torch.tensor(VALUES).to(getattr(torch, dtype)))
    vecconv.save("out.vecl", weights, torch.arange(3), columns={"n": torch.arange(3)})
    table = vecconv.load("out.vecl")
    assert (table.vectors.dtype.name, table.vectors.tolist()) == (dtype, weights.tolist())
    assert (table.keys, table.columns["n"]) == (["0", "1", "2"], [0, 1, 2])
    assert table.similar(weights[1:2], top=1)[0][0] == "1"
