"""Both kernels read Thrift alike, whole or damaged."""

import io
import random

import pytest

from vecconv.kernels import portable
from vecconv.kernels.thrift import DAMAGE


def footer():
    pa, pq = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    table = pa.table({"id": list("abc"), "embedding": [[1.0, 2.0]] * 3})
    pq.write_table(table, file := io.BytesIO(), row_group_size=2, store_schema=False)
    data = file.getvalue()
    return data[-8 - int.from_bytes(data[-8:-4], "little") : -8]


def outcome(kernel, *given):
    try:
        return kernel.read_thrift(*given)
    except DAMAGE:
        return None


def test_a_footer_has_what_was_written(kernel):
    fields, end = kernel.read_thrift(data := footer(), 0, 0)
    assert (fields[3], [group[3] for group in fields[4]], end) == (3, [2, 1], len(data))
    assert list(kernel.read_thrift(data, 0, 4)[0]) == [1, 2, 3]


def test_damage_is_read_alike(kernel):
    whole, chance = footer(), random.Random(0)
    for _ in range(300):
        data, at = bytearray(whole), chance.randrange(len(whole))
        data[at : at + 1] = chance.choice([chance.randbytes(1), b"\xff" * 9 + b"\x7f", b""])
        given = bytes(data), chance.choice([0, 0, at]), chance.choice([0, 4])
        assert outcome(kernel, *given) == outcome(portable, *given)


@pytest.mark.parametrize(
    "data", [b"", b"\x1c" * 100_000, b"\x19" * 100_000, b"\x18" + b"\xff" * 9 + b"\x01\0"], ids=len
)
def test_what_does_not_end_is_damage(kernel, data):
    assert outcome(kernel, data, 0, 0) is None
