"""Every Arrow type, at the ends of its range, through every store."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import vecconv
from tests.columns import EVERY_TYPE, table_with
from tests.stores.clients import CLIENTS
from tests.stores.support import save
from tests.support import KEYS, any_warnings, refusal
from vecconv.formats.support.encoded_cells import decoded


def ends(kind, step=1):
    """The lowest and the highest that its integers can count."""
    integers = f"int{kind.bit_width}"
    most = np.iinfo(integers).max // step * step
    return pa.array([-most - (step == 1), None, most], integers).view(kind)


def limits(name):
    info = np.finfo(name) if "float" in name else np.iinfo(name)
    return pa.array(np.array([info.min, getattr(info, "smallest_subnormal", 0), info.max], name))


def digits(kind):
    most = Decimal(f"{'9' * kind.precision}e{-kind.scale}")
    return pa.array([most.copy_negate(), None, most], kind)


UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
INTERVALS = pa.array(
    [(-(2**31), -(2**31), -(2**63)), None, (2**31 - 1, 1, 2**63 - 1)], pa.month_day_nano_interval()
)
SCALARS = [
    *(limits(f"{kind}{bits}") for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *(limits(f"float{bits}") for bits in (16, 32, 64)),
    *(ends(pa.timestamp(unit, zone)) for unit in UNITS for zone in (None, "Asia/Tokyo")),
    *(ends(pa.duration(unit)) for unit in UNITS),
    ends(pa.date32()),
    ends(pa.date64(), 86_400_000),
    *(
        pa.array([0, None, 86_400 * ticks - 1], (pa.time32 if ticks < 10**6 else pa.time64)(unit))
        for unit, ticks in UNITS.items()
    ),
    *map(digits, [pa.decimal32(9, 2), pa.decimal64(18, 18), pa.decimal128(38, 10)]),
    *map(digits, [pa.decimal128(5, -3), pa.decimal256(76, 40)]),
    INTERVALS,
    pa.array([b"\0\xff", None, b"\xff\0"], pa.binary(2)),
    pa.array([b"", None, b"\0" * 40], pa.large_binary()),
    pa.array([b"", None, b"\0" * 40], pa.binary_view()),
    pa.array(['{ "b": 1.10, "a": 1e999 }', None, "null"], pa.json_()),
    pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, None, 1], pa.int8())),
]
STARTS = [0, 2, 2, 3]
EXTREME = {str(array.type).replace(".", " "): array for array in SCALARS} | {
    "intervals": pa.ListArray.from_arrays(STARTS, INTERVALS),
    "dates": pa.LargeListArray.from_arrays(STARTS, ends(pa.date32())),
    "times": pa.StructArray.from_arrays([ends(pa.timestamp("s"))], ["at"]),
    "large_list_view": pa.LargeListViewArray.from_arrays([2, 0, 0], [1, 3, 0], limits("int64")),
    "dense_union": pa.UnionArray.from_dense(
        pa.array([0, 1, 0], pa.int8()),
        pa.array([0, 0, 2], pa.int32()),
        [limits("int64"), pa.array(["1"])],
    ),
}
COLUMNS = EVERY_TYPE | EXTREME


# These types are the database's own, and so have its range.
OUT_OF_RANGE = {
    "duckdb": [f"timestamp[{unit}, tz=Asia/Tokyo]" for unit in ("s", "ms")],
    "postgres": [
        *(f"timestamp[{u}{zone}]" for u in ("s", "ms", "us") for zone in ("", ", tz=Asia/Tokyo")),
        *("far_timestamp", "date32[day]"),
    ],
}
GROUPS = -(-len(COLUMNS) // 16)  # the most columns that sqlite-vec takes


def assert_same(found, given, name):
    if name == "uuid":
        assert list(map(str, found.to_pylist())) == list(map(str, given.to_pylist()))
    elif name in ("dictionary", "null", "run_end", "list_view", "large_list_view", "dense_union"):
        assert found.to_pylist() == given.to_pylist(), name
    else:
        assert found.cast(given.type).equals(given), name


@pytest.mark.parametrize("group", range(GROUPS))
def test_every_type_comes_back_from_a_write_and_an_append(db, group):
    names = [n for n in list(COLUMNS)[group::GROUPS] if n not in OUT_OF_RANGE.get(db.name, ())]
    columns = {name: COLUMNS[name] for name in names}
    with any_warnings():
        save(db, columns=columns, verify=True)
        save(db, keys=["x", "y", "z"], columns=columns, append=True, verify=True)
    table = vecconv.load(db.location)
    stored = table.to_arrow()
    for name, given in columns.items():
        for key, row in zip([*KEYS, "x", "y", "z"], [0, 1, 2] * 2, strict=True):
            found = stored[name].combine_chunks().slice(table.row(key), 1)
            assert_same(found, given.slice(row, 1), name)


@pytest.mark.parametrize("kind", [k for k in CLIENTS if k.name in OUT_OF_RANGE])
def test_a_time_beyond_the_range_of_a_database_is_refused(client_of, kind):
    db = client_of(kind)
    for name in OUT_OF_RANGE[db.name]:
        with any_warnings():
            assert "the column 'at' has a time" in refusal(save, db, columns={"at": COLUMNS[name]})


def test_nanoseconds_are_not_added_to_an_interval_of_duckdb(tmp_path):
    with pytest.importorskip("duckdb").connect(path := tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE TABLE t (id TEXT, embedding FLOAT[3], took INTERVAL)")
    took = pa.array([(1, 2, 3000), None, (0, 0, 1)], INTERVALS.type)
    options = {"append": True, "verify": True, "collection_name": "t"}
    assert "microseconds" in refusal(vecconv.save, path, table_with(took=took), **options)
    vecconv.save(path, table_with(took=took).slice(0, 2), **options)


def test_a_far_time_that_was_stored_in_the_words_of_arrow_is_read():
    found = decoded([f"<value out of range: {2**60}>"], pa.timestamp("ms"))
    assert found.array.view("int64").to_pylist() == [2**60]


def test_sqlite_takes_columns_that_are_named_like_its_vector_types(tmp_path):
    columns = {name: [1, 2, 3] for name in ("Bitrate", "f32s", "i8n")}
    with any_warnings():
        vecconv.save(path := tmp_path / "a.sqlite", table_with(**columns), metric="l2")
    table = vecconv.load(path)
    assert {
        name: [cells[table.row(k)] for k in KEYS] for name, cells in table.columns.items()
    } == columns
