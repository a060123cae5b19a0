import base64

import ml_dtypes
import numpy as np
import pytest

from tests.support import VALUES, refusal
from vecconv.cells.packed import settle_packing
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions

ENCODINGS = {"bytes": bytes, "hex": bytes.hex, "base64": lambda raw: base64.b64encode(raw).decode()}


def tables(seed, rows=3, dim=16):
    normal = np.random.default_rng(seed).standard_normal((rows, dim))
    dead = normal / 20 * np.where(np.arange(dim) == 3, 1e-32, 1)
    return [normal, normal / 40, normal * 30, np.abs(normal), normal.clip(0), normal.round(2), dead]


def settled(values, encoding="base64", beside=None, **options):
    cells = [ENCODINGS[encoding](row.tobytes()) for row in values]
    packing = settle_packing("v", cells, beside or {}, ReadOptions(**options), Notes("in"))
    return packing.matrix(b"".join(map(packing.row, cells)))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_little_endian_float32_needs_no_flag(encoding):
    small = [VALUES, np.zeros((1, 3)), np.eye(3), [[np.nan, 1]], [[0.1, 0.2, 0.3]], [[255, 0, 17]]]
    for values in (*small, *(table for seed in range(100) for table in tables(seed))):
        values = np.asarray(values, "<f4")
        assert settled(values, encoding).tobytes() == values.tobytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", [">f4", "float16", "bfloat16", "f8", "int8", "uint8"])
def test_any_other_type_is_refused_until_it_is_named(encoding, name):
    dtype = ml_dtypes.bfloat16 if name == "bfloat16" else np.dtype(name)
    for values in (table for seed in range(30) for table in tables(seed)):
        if "int" in name:
            values = (values / np.abs(values).max() * 127).astype("i1")
        values = values.astype(dtype)
        assert "--bytes-as" in refusal(settled, values, encoding)
        assert np.array_equal(settled(values, encoding, bytes_as=name), values)


@pytest.mark.parametrize(
    "beside", [{"dtype": "float16"}, {"meta.dim": 6}, {"embeddingType": "int8"}]
)
def test_a_field_beside_them_can_say_otherwise(beside):
    assert f"{next(iter(beside))!r} says" in refusal(settled, VALUES, beside=beside)
    assert np.array_equal(settled(VALUES, beside={"dtype": "float32", "dim": 3}), VALUES)


@pytest.mark.parametrize("name", ["U3", "float", 3, "nonsense", "(2,)f4"])
def test_the_type_must_be_one_of_numbers_that_fits(name):
    with pytest.raises(Exception, match=r"--bytes-as cannot be|no whole number of float64"):
        settled(VALUES, bytes_as=name)
