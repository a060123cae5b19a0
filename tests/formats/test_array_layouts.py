"""Array files that hold a table otherwise than as one plain matrix."""

import gzip
import json
import struct
import zipfile

import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file

import vecconv
from tests.formats.array_support import altered, as_file, as_stream, matrix, view_of
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns
from vecconv.formats.hdf5 import format as hdf5_format

ROWS = dict(zip(KEYS, VALUES, strict=True))


def save_hdf5(path, arrays, **storage):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **storage if np.ndim(values) else {})


SAVERS = {
    "a.h5": save_hdf5,
    "chunked.h5": lambda path, arrays: save_hdf5(path, arrays, compression="gzip"),
    "a.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
}


@pytest.fixture(params=SAVERS)
def holding(request, tmp_path):
    def write(arrays):
        SAVERS[request.param](tmp_path / request.param, arrays)
        return tmp_path / request.param

    return write


@pytest.mark.parametrize("shape", [(3,), (1, 3)])
@pytest.mark.parametrize("name", ["{}", "all/proteins/{}", "{}/mean"])
def test_an_array_for_each_key(holding, shape, name):
    path = holding({name.format(key): row.reshape(shape) for key, row in ROWS.items()})
    assert_table(vecconv.load(path))
    assert_table(vecconv.load(as_stream(path), limit=2), KEYS[:2], VALUES[:2])
    assert_table(vecconv.load(path, key=""), None)


def test_many_rows_among_which_are_usual_names(holding):
    keys = sorted(["train", "vector", "embedding", "id", *map(str, range(2100))])
    values = matrix("float16", len(keys))
    path = holding(dict(zip(keys, values, strict=True)))
    assert_table(vecconv.load(path), keys, values)
    assert_table(vecconv.load(path, vector=keys[5]), None, values[5:6])


def test_rows_of_several_types_are_widened(holding):
    path = holding({"a": VALUES[0].astype(">f4"), "b": np.float64([0.1, 0.2, 0.3])})
    assert_table(vecconv.load(path), ["a", "b"], [VALUES[0].tolist(), [0.1, 0.2, 0.3]])


def test_what_lies_beside_the_rows_is_reported(holding):
    path = holding({"lengths": [7, 8, 9], "version": 2.0, **{f"e/{k}": v for k, v in ROWS.items()}})
    with warns("also holds 'lengths', not"):
        assert_table(vecconv.load(path))
    assert_table(vecconv.load(path, vector="e"))


def test_a_row_of_another_length(holding):
    path = holding({"ash": np.ones(2, "f4"), **ROWS})
    assert "row 1, key 'ash': expected 3 values, found shape (2,)" in refusal(vecconv.load, path)
    with warns("skipped: 1"):
        assert_table(vecconv.load(path, on_bad_row="skip"))
    assert "differ in length" in refusal(vecconv.load, holding({"a": [1.0], "b": [1.0, 2.0]}))


def test_a_vector_for_each_residue(holding):
    residues = {f"{key}/residues": matrix(rows=rows) for rows, key in enumerate(KEYS, 2)}
    assert "as with a vector per token or per residue" in refusal(vecconv.load, holding(residues))
    path = holding(residues | {f"{key}/mean": row for key, row in ROWS.items()})
    assert "--vector mean reads" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="mean"))


def test_one_matrix_is_still_the_table(holding):
    assert_table(vecconv.load(holding({"positions": VALUES})), None)
    with warns("also holds 'mean', 'std'"):
        table = vecconv.load(holding({"box": VALUES[:2], "mean": VALUES[0], "std": VALUES[1]}))
    assert_table(table, None, VALUES[:2])
    with warns("also holds 'mean'"):
        table = vecconv.load(holding({"embedding": VALUES[0], "mean": VALUES[1]}))
    assert_table(table, None, VALUES[:1])


def test_token_ids_are_no_vectors(holding):
    path = holding({"input_ids": matrix("int64", 3), "label": [0, 1, 0]})
    assert "--vector input_ids" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="input_ids"), None, matrix("int64", 3))


def test_attributes_are_columns(tmp_path):
    save_hdf5(path := tmp_path / "in.h5", ROWS)
    with h5py.File(path, "a") as file:
        for number, key in enumerate(KEYS):
            file[key].attrs.update(original_id=np.bytes_(f"sp|{number}"), length=number, at=[1, 2])
        file["oak"].attrs["note"] = "old"
    said = refusal(vecconv.load, path)
    assert "only some rows have the attributes 'note'" in said
    assert_table(table := vecconv.load(path, keep=said.split("'")[-2]))
    by_attribute = vecconv.load(path, key="original_id", keep="name")
    ids = ["sp|0", "sp|1", "sp|2"]
    assert table.columns == {"at": [[1, 2]] * 3, "length": [0, 1, 2], "original_id": ids}
    assert (by_attribute.keys, by_attribute.columns) == (ids, {"name": KEYS})


def test_rows_that_are_damaged_or_were_never_written(tmp_path):
    np.savez(path := tmp_path / "in.npz", **ROWS)
    assert "CRC-32" in refusal(vecconv.load, altered(path, VALUES[1].tobytes(), bytes(12)))
    save_hdf5(path := tmp_path / "in.h5", ROWS)
    with h5py.File(path, "a") as file:
        file.create_dataset("unwritten", (3,), "f4")
    assert "but 0 were written" in refusal(vecconv.load, path)


def test_a_zip_with_64_bit_sizes_and_a_comment(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez(path := tmp_path / "in.npz", **ROWS)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = b"hello"
    assert b"PK\6\6" in path.read_bytes()
    assert_table(vecconv.load(path))


def test_a_batch_axis_of_one(holding):
    path = holding({"x": VALUES[:, None], "id": [7, 8, 9]})
    assert_table(vecconv.load(path), ["7", "8", "9"])
    assert_table(vecconv.open(path), ["7", "8", "9"])


@pytest.mark.parametrize("order", "CF")
def test_a_batch_axis_in_npy_and_safetensors(tmp_path, order):
    np.save(tmp_path / "a.npy", np.asarray(VALUES[:, None], order=order))
    save_file({"x": VALUES[:, None]}, tmp_path / "a.safetensors")
    assert_table(vecconv.load(tmp_path / "a.npy"), None)
    assert_table(vecconv.load(tmp_path / "a.safetensors"), None)


@pytest.mark.parametrize("names", [("doc", None), ("embedding", "id"), ("pk", "input_ids")])
def test_our_npz_reads_back_whatever_its_names(tmp_path, names):
    values, path = matrix("int32", 3), tmp_path / "out.npz"
    vecconv.save(path, values, [7, 8, 9], key_name=names[0], vector_name=names[1])
    assert_table(vecconv.load(path), ["7", "8", "9"], values)


def matlab_variable(file, name, values, kind, **storage):
    dataset = file.create_dataset(name, data=np.transpose(values), **storage)
    dataset.attrs["MATLAB_class"] = np.bytes_(kind)
    return dataset


@pytest.mark.parametrize("storage", [{}, {"chunks": True, "compression": "gzip"}])
@pytest.mark.parametrize("shape", [(3000, 400), (3000, 1, 400), (1, 5), (3, 3)])
def test_matlab_matrices_come_the_right_way_round(tmp_path, monkeypatch, storage, shape):
    monkeypatch.setattr(hdf5_format, "_MAX_STRIPE_BYTES", 4 << 20)
    values = random_table(shape[0], shape[-1])[1]
    with h5py.File(path := tmp_path / "in.mat", "w", userblock_size=512) as file:
        matlab_variable(file, "E", values.reshape(shape), "single", **storage)
    assert_table(vecconv.load(path), None, values)
    assert np.array_equal(view_of(path).vectors[[-1, 0]], values[[-1, 0]])


@pytest.mark.parametrize("shape", [(3, 1), (1, 3)])
def test_matlab_text_and_scalars(tmp_path, shape):
    def text(name, value):
        return matlab_variable(file, name, np.uint16([list(map(ord, value))]), "char").ref

    with h5py.File(path := tmp_path / "in.mat", "w") as file:
        matlab_variable(file, "E", VALUES, "single")
        matlab_variable(file, "n", [[3.0]], "double")
        text("title", "trees")
        cells = np.array([text(f"#refs#/{key}", key) for key in KEYS], h5py.ref_dtype)
        matlab_variable(file, "names", cells.reshape(shape), "cell")
    with warns("also holds 'title', not read"):
        assert_table(vecconv.load(path))


@pytest.mark.parametrize(
    ("name", "rows", "way"),
    [
        ("gt", 9000, as_file),
        ("gt.fbin", 5, as_file),
        ("gt", 5, as_stream),
        ("a.ibin", 9000, as_stream),
    ],
)
def test_ground_truth_under_any_name(file, name, rows, way):
    ids, distances = matrix("int32", rows), matrix("float32", rows)
    path = way(file(struct.pack("<II", rows, 3) + ids.tobytes() + distances.tobytes(), name))
    assert "pass --vector ids or distances" in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, vector="ids"), None, ids)
    assert_table(vecconv.load(path, vector="distances"), None, distances)


def test_an_ibin_without_distances(tmp_path):
    vecconv.save(path := tmp_path / "a.ibin", matrix("int32"))
    assert "does not apply" in refusal(vecconv.load, path, vector="distances")


@pytest.mark.parametrize("name", ["embeddings", "table"])
def test_a_model_without_a_config(tmp_path, name):
    save_file({name: VALUES}, tmp_path / "model.safetensors")
    model = {"type": "WordPiece", "vocab": {key: row for row, key in enumerate(KEYS)}}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model}))
    assert_table(vecconv.load(tmp_path))


@pytest.mark.parametrize("shape", [(3,), (1, 3)])
def test_a_tensor_for_each_key(tmp_path, shape):
    path = tmp_path / "in.safetensors"
    save_file({key: row.reshape(shape) for key, row in ROWS.items()}, path, {"model": "m"})
    table = vecconv.load(path)
    assert_table(table)
    assert table.metadata == {"model": "m"}
    assert_table(vecconv.load(path, vector="oak"), None, VALUES[:1])
    packed = tmp_path / "in.safetensors.gz"
    packed.write_bytes(gzip.compress(path.read_bytes()))
    assert_table(vecconv.load(packed))
    path.write_bytes(path.read_bytes()[:-1])
    assert "cut short" in refusal(vecconv.load, path)
