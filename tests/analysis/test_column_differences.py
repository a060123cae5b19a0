import pyarrow as pa
import pytest

import vecconv
from tests.columns import PLAIN, TYPED, table_with
from tests.support import KEYS, VALUES, any_warnings, refusal
from vecconv.analysis.column_differences import same


@pytest.fixture
def paths(tmp_path):
    a, b = tmp_path / "a.parquet", tmp_path / "b.jsonl"
    vecconv.save(a, table_with(text=["a", "b", "c"], n=[1, 2, 3], old=[0] * 3))
    vecconv.save(b, table_with(text=["a", "B", "c"], n=[1.0, 2.0, 3.0]).take([2, 1, 0]))
    return a, b


def test_columns_count_unless_they_are_waived(paths, cli):
    found = vecconv.diff(*paths, any_order=True)
    assert (found.equal, found.same_order, found.columns_only_in_a) == (False, False, ["old"])
    assert (found.differing_columns, found.differing_columns_at) == ({"text": 1}, {"text": "élm"})
    status, out, _ = cli("diff", *paths, "--any-order", "--no-columns")
    assert (status, "differs in 1 row (at 'élm')" in out, "--no-columns" in out) == (0, True, True)
    assert cli("diff", *paths, "--any-order")[0] == 1
    assert cli("diff", *paths, "--any-order", "--columns")[0] == 1
    assert cli("diff", *paths, "--any-order", "--columns", "--keep", "n")[0] == 0
    assert cli("diff", *paths, "--columns", "--keep", "n")[0] == 1


def test_any_order_needs_keys(paths, tmp_path):
    vecconv.save(tmp_path / "a.npy", VALUES)
    assert "which --any-order needs" in refusal(
        vecconv.diff, paths[0], tmp_path / "a.npy", any_order=True
    )


@pytest.mark.parametrize("name", ["b.jsonl", "b.csv"])
def test_a_conversion_to_text_makes_no_difference(tmp_path, name):
    with any_warnings():
        vecconv.save(tmp_path / "a.parquet", table_with(**PLAIN, **TYPED))
        vecconv.convert(tmp_path / "a.parquet", tmp_path / name)
    assert vecconv.diff(tmp_path / "a.parquet", tmp_path / name).differing_columns == {}


def test_one_nanosecond_is_a_difference(tmp_path):
    for name, unit, at in (("a", "ns", [0, 1000, 1001]), ("b", "us", [0, 1, 1])):
        vecconv.save(tmp_path / f"{name}.parquet", table_with(at=pa.array(at, pa.timestamp(unit))))
    assert vecconv.diff(*tmp_path.iterdir()).differing_columns_at == {"at": KEYS[2]}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, True),
        ("1", 1),
        (None, ""),
        ([], None),
        (2**53 + 1, 2.0**53),
        ([1], [1, 1]),
        ({"a": 0}, {}),
    ],
)
def test_values_that_differ(a, b):
    assert not same(a, b)
    assert not same(b, a)
