"""Columns in npz, HDF5, binary COPY and a JSON array, as other programs and we read them."""

import json
import zipfile
from datetime import date

import h5py
import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.columns import table_with
from tests.support import KEYS, refusal

COLUMNS = {
    "text": pa.array(["é", "", "c"]),
    "page": pa.array([3, 1, 2], pa.int16()),
    "day": pa.array([date(2020, 1, 2), None, date(1999, 1, 1)]),
    "a/b": pa.array([True, False, True]),
    "train": pa.array([0.5, None, 2.0]),
}


@pytest.mark.parametrize("format", ["npz", "hdf5", "pgvector-bin"])
def test_names_types_and_roles_come_back(tmp_path, format):
    given = table_with(**COLUMNS)
    vecconv.save(tmp_path / "a", given, format=format, verify=True)
    report = vecconv.convert(tmp_path / "a", tmp_path / "b.parquet")
    assert vecconv.load(tmp_path / "b.parquet").to_arrow().to_pydict() == given.to_pydict()
    found = vecconv.load(tmp_path / "a").columns
    assert {name: found[name].type for name in found} == {n: c.type for n, c in COLUMNS.items()}
    assert report.text_from == "text"


def test_numpy_and_h5py_find_plain_arrays(tmp_path):
    second = pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2))
    for name in ("a.npz", "a.h5"):
        vecconv.save(tmp_path / name, table_with(**COLUMNS, second=second), vector="embedding")
    with np.load(tmp_path / "a.npz") as npz, h5py.File(tmp_path / "a.h5") as hdf5:
        assert npz["text"].tolist() == hdf5["text"].asstr()[:].tolist() == ["é", "", "c"]
        for file in (npz, hdf5):
            assert (file["page"].dtype, file["page"][:].tolist()) == (np.int16, [3, 1, 2])
            assert (file["second"].dtype, file["second"].shape) == (np.float32, (3, 2))


@pytest.mark.parametrize("name", ["a.npz", "a.h5"])
def test_a_late_null_in_a_table_without_keys(tmp_path, name):
    columns = {"id": [f"row {n}" for n in range(20_000)], "n": [*range(19_999), None]}
    vecconv.save(tmp_path / name, np.ones((20_000, 128), "f4"), columns=columns)
    found = vecconv.load(tmp_path / name)
    assert (found.keys, {n: list(c) for n, c in found.columns.items()}) == (None, columns)


def test_a_damaged_index(tmp_path):
    np.savez(tmp_path / "a.npz", embedding=np.ones((2, 2)))
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("vecconv.json", "{")
    assert "vecconv.json is damaged" in refusal(vecconv.load, tmp_path / "a.npz")


def test_json_with_columns_is_an_array_of_records(tmp_path):
    vecconv.save(tmp_path / "a.json", table_with(text=COLUMNS["text"]), verify=True)
    found = json.loads((tmp_path / "a.json").read_text())
    assert [(row["id"], row["text"]) for row in found] == [*zip(KEYS, ["é", "", "c"], strict=True)]
