"""Arrays that repeat one spelling are copied, and come out as if their opcodes had been run."""

import pickle

import numpy as np
import pytest

import vecconv
from vecconv.formats.pickled.repeated_arrays import _OPCODES, RepeatedArrays

ENDINGS = {10: "é", 12: "\ufffd", 14: "long" * 99}


@pytest.mark.parametrize("protocol", [4, 5])
@pytest.mark.parametrize("dim", [5, 300, 3000])
def test_rows_are_those_that_were_pickled(protocol, dim, tmp_path, monkeypatch):
    matrix = np.random.default_rng(0).standard_normal((120, dim), np.float32)
    rows = list(matrix)
    rows[40] = rows[40].astype(">f4")
    rows[50] = np.frombuffer(rows[50].tobytes(), np.float32)  # read-only
    rows[90], matrix[90] = rows[20], matrix[20]  # a reference to a copied array
    by_key = {f"k{number}" + ENDINGS.get(number, ""): row for number, row in enumerate(rows)}
    (path := tmp_path / "rows.pkl").write_bytes(pickle.dumps(by_key, protocol))
    take, ends = RepeatedArrays.take, []
    monkeypatch.setattr(RepeatedArrays, "take", lambda *a: ends.append(take(*a)) or ends[-1])
    table = vecconv.load(path)
    assert table.keys == list(by_key)
    assert table.vectors.tobytes() == matrix.tobytes()
    assert sum(opcodes for _, opcodes in filter(None, ends)) > 70 * _OPCODES


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_file_that_ends_within_a_repeat_is_cut_short(protocol, tmp_path):
    content = pickle.dumps(list(np.ones((9, 100), np.float32)), protocol)
    for lost in (3, 5, 8, 200):
        (path := tmp_path / "cut.pkl").write_bytes(content[:-lost])
        with pytest.raises(vecconv.VecconvError, match="cut short"):
            vecconv.load(path)
