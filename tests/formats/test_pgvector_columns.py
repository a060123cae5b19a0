"""Writing the columns that --keep names. The server's view of them is in test_pgvector_server."""

import json
import struct
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.formats.test_pgvector import BOTH, END, HEADER, PAIR, VECTOR, row
from tests.support import refusal, refuses, warns
from vecconv.formats.pgvector import binary_file, text_writing

HOSTILE = [
    "a\tb",
    "a\nb\r\n",
    "\\",
    "\\N",
    "\\.",
    "\n\\.\n",
    "",
    '"q"',
    "\b\v\f",
    "山😀",
    "\\u0000",
]
MOMENT = datetime(2024, 2, 29, 1, 2, 3, 456789)
# The PostgreSQL type, the Arrow type, a value, and how the server prints it.
TYPED = [
    ("boolean", pa.bool_(), True, "true"),
    ("smallint", pa.int8(), -128, "-128"),
    ("smallint", pa.uint8(), 255, "255"),
    ("integer", pa.uint16(), 65535, "65535"),
    ("integer", pa.int32(), -(2**31), "-2147483648"),
    ("bigint", pa.uint32(), 2**32 - 1, "4294967295"),
    ("bigint", pa.int64(), -(2**63), "-9223372036854775808"),
    ("numeric", pa.uint64(), 2**64 - 1, "18446744073709551615"),
    ("numeric", pa.decimal128(12, 5), Decimal("-12345.00670"), "-12345.00670"),
    ("numeric", pa.decimal128(12, 9), Decimal("1e-9"), "0.000000001"),
    ("real", pa.float16(), np.float16(0.5), "0.5"),
    ("real", pa.float32(), 0.1, "0.1"),
    ("real", pa.float32(), float("nan"), "NaN"),
    ("double precision", pa.float64(), 1 / 3, "0.3333333333333333"),
    ("double precision", pa.float64(), float("-inf"), "-Infinity"),
    ("text", pa.large_string(), "é", "é"),
    ("text", pa.dictionary(pa.int8(), pa.string()), "en", "en"),
    ("bytea", pa.binary(), b"\0\\\xff", "\\x005cff"),
    ("uuid", pa.uuid(), UUID(int=7).bytes, str(UUID(int=7))),
    ("date", pa.date32(), date(1969, 12, 31), "1969-12-31"),
    ("date", pa.date64(), date(2024, 2, 29), "2024-02-29"),
    ("date", pa.date32(), 3_000_000, "10183-09-21"),
    ("time", pa.time32("ms"), time(1, 2, 3, 4000), "01:02:03.004"),
    ("time", pa.time64("ns"), time(1, 2, 3, 4), "01:02:03.000004"),
    ("timestamp", pa.timestamp("ns"), MOMENT, "2024-02-29 01:02:03.456789"),
    ("timestamp", pa.timestamp("s"), 10**12, "33658-09-27 01:46:40"),
    *[
        ("timestamptz", kind, MOMENT.replace(tzinfo=UTC), "2024-02-29 01:02:03.456789+00")
        for kind in (pa.timestamp("us", "+05:30"), pa.timestamp("ns", "+05:30"))
    ],
    ("interval", pa.duration("ns"), timedelta(seconds=61.5), "00:01:01.5"),
    ("jsonb", pa.list_(pa.int64()), [1, 2], "[1, 2]"),
    ("jsonb", pa.map_(pa.string(), pa.int8()), [("a", 1)], '[["a", 1]]'),
    ("jsonb", pa.json_(), '{"a":1}', '{"a": 1}'),
    (
        "jsonb",
        pa.struct({"b": pa.binary(), "d": pa.date32(), "t": pa.list_(pa.string())}),
        {"b": b"a", "d": date(2024, 1, 2), "t": HOSTILE},
        json.dumps({"b": "YQ==", "d": "2024-01-02", "t": HOSTILE}, ensure_ascii=False),
    ),
]


def save(path, columns, format, **options):
    """Write the columns, by way of Parquet, beside rows with the keys k0, k1..."""
    count, source = len(next(iter(columns.values()))), path.with_suffix(".parquet")
    keys = [f"k{number}" for number in range(count)]
    pq.write_table(pa.table({"id": keys, "embedding": [PAIR[0]] * count, **columns}), source)
    return vecconv.convert(
        source, path, target_format=format, keep=list(columns), verify=True, **options
    )


def typed_columns():
    return {f"c{n}": pa.array([value, None], kind) for n, (_, kind, value, _) in enumerate(TYPED)}


@pytest.fixture
def chunks(file):
    record = {
        "id": "a",
        "embedding": [1.0, 2.0],
        "text": "x\ty",
        "n": 7,
        "tags": ["\n"],
        "no": None,
    }
    return file(json.dumps(record) + "\n", "in.ndjson")


@pytest.mark.parametrize(
    ("format", "wanted"),
    [
        ("pgvector", b'a\t[1.0,2.0]\t7\t["\\\\n"]\t\\N\tx\\ty\n'),
        (
            "pgvector-bin",
            HEADER + row(b"a", VECTOR, struct.pack(">q", 7), b'\1["\\n"]', None, b"x\ty") + END,
        ),
    ],
)
def test_the_columns_follow_the_vector_in_the_order_asked(chunks, tmp_path, format, wanted):
    vecconv.convert(
        chunks, tmp_path / "out", target_format=format, keep="n,tags,no,text", verify=True
    )
    found = (tmp_path / "out").read_bytes()
    if format == "pgvector-bin":  # without the header's extension
        found = found[:15] + bytes(4) + found[19 + int.from_bytes(found[15:19]) :]
    assert found == wanted


@BOTH
def test_the_columns_can_be_left_out(chunks, tmp_path, format, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    vecconv.convert(chunks, tmp_path / "out", target_format=format, keep="", verify=True)
    vecconv.save(tmp_path / "bare", PAIR, ["a"], format=format)
    assert (tmp_path / "out").read_bytes() == (tmp_path / "bare").read_bytes()


def test_text_needs_no_pyarrow(chunks, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    report = vecconv.convert(chunks, tmp_path / "out", target_format="pgvector", verify=True)
    assert report.columns == ("text", "n", "tags", "no")


@BOTH
def test_every_type_is_verified(tmp_path, format):
    assert save(tmp_path / "out", typed_columns(), format).verified


@pytest.mark.parametrize(
    ("format", "module", "name", "faulty"),
    [
        ("pgvector", text_writing, "escaped", str.upper),
        ("pgvector-bin", binary_file, "_sized", lambda field: b"\0\0\0\1X"),
    ],
)
def test_verify_sees_a_wrong_cell(tmp_path, monkeypatch, format, module, name, faulty):
    monkeypatch.setattr(module, name, faulty)
    assert "differs in its column 'c'" in refusal(save, tmp_path / "out", {"c": ["x"]}, format)


@BOTH
@pytest.mark.parametrize(
    ("column", "problem"),
    [
        (["a", "b\0"], "has a NUL"),
        ([["a"], ["\\\0"]], "has a NUL"),
        (pa.array([0, 10**14], pa.timestamp("s")), "out of the range of PostgreSQL's timestamp"),
        (pa.array([0, -(2**31)], pa.date32()), "out of the range of PostgreSQL's date"),
        (pa.array([0, 2**62], pa.duration("s")), "out of the range of PostgreSQL's interval"),
    ],
)
def test_a_cell_that_postgres_cannot_hold_is_refused(tmp_path, format, column, problem):
    message = refusal(save, tmp_path / "out", {"c": column}, format)
    assert "row 2, key 'k1': the column 'c'" in message
    assert problem in message


@BOTH
def test_nan_in_json_is_reported(tmp_path, format):
    given = tmp_path / "out", {"c": pa.array([[0.5], [1.5, float("nan")]])}, format
    with refuses("row 2, key 'k1'.*'c' has cells in which NaN or infinity becomes null"):
        save(*given)
    save(*given, allow_loss=True)
    assert b"[1.5, null]" in (tmp_path / "out").read_bytes()


def test_nanoseconds_are_refused_in_binary_and_reported_in_text(tmp_path):
    columns = {"c": pa.array([1000, 1001], pa.timestamp("ns"))}
    message = refusal(save, tmp_path / "out", columns, "pgvector-bin")
    assert "row 2" in message
    assert "write --to pgvector," in message
    with warns("PostgreSQL will round.*row 2"):
        save(tmp_path / "out", columns, "pgvector")
    assert (tmp_path / "out").read_text().endswith("00:00:00.000001001\n")


def test_a_date_before_the_year_1_needs_binary(tmp_path):
    columns = {"c": pa.array([-800_000], pa.date32())}
    assert "--to pgvector-bin" in refusal(save, tmp_path / "out", columns, "pgvector")
    assert save(tmp_path / "out", columns, "pgvector-bin").verified
