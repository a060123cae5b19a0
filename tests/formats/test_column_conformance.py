"""Every format that holds columns, with every type of column, through every step."""

import pyarrow as pa
import pytest

import vecconv
from tests.columns import ARROW_ONLY, EVERY_TYPE, PLAIN, table_with
from tests.support import KEYS, VALUES, any_warnings, refusal, remarks
from vecconv.analysis.column_differences import same
from vecconv.core.column import ArrowColumn
from vecconv.formats.registry import all_formats
from vecconv.writing.verify import Fingerprint

HOLDERS = [f.name for f in all_formats().values() if f.holds_columns]
# These say what their columns are called; COPY does not, and the projector's are all text.
NAMED = [name for name in HOLDERS if name != "projector" and not name.startswith("pgvector")]
ARROW = ("arrow", "parquet", "vecl")

# The options, and which of the source's rows come out. None is a made-up row.
STEPS = {
    "none": ({}, [0, 1, 2]),
    "select": ({"select": [KEYS[2], "x", KEYS[0]], "missing": "zero"}, [2, None, 0]),
    "duplicates": ({"duplicates": "last"}, [0, 1, 2]),
    "values": ({"dim": 2, "normalize": True, "decimals": 2}, [0, 1, 2]),
    "split": ({"shard_rows": 2}, [0, 1, 2]),
}


def columns_for(format):
    return {n: c for n, c in EVERY_TYPE.items() if format != "parquet" or n not in ARROW_ONLY}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("format", NAMED)
def test_values_come_back_and_types_where_the_format_has_them(tmp_path, format, step):
    (options, rows), columns = STEPS[step], columns_for(format)
    (tmp_path / "out").mkdir()
    with any_warnings():
        vecconv.save(
            tmp_path / "out/a", table_with(**columns), format=format, verify=True, **options
        )
        found = vecconv.load(tmp_path / "out", format=format).columns
    assert list(found) == list(columns)
    for name, array in columns.items():
        wanted = [None if row is None else ArrowColumn(array)[row] for row in rows]
        if format in ARROW:
            assert (found[name].type, found[name]) == (array.type, wanted), name
        elif name in PLAIN:
            assert found[name] == wanted, name
        else:
            assert same(list(found[name]), wanted), name


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("source", NAMED)
@pytest.mark.parametrize("target", NAMED)
def test_between_any_two_formats(tmp_path, source, target, step):
    options, rows = STEPS[step]
    (tmp_path / "out").mkdir()
    vecconv.save(tmp_path / "in", table_with(**PLAIN), format=source)
    with any_warnings():
        vecconv.convert(
            tmp_path / "in", tmp_path / "out/a", target_format=target, verify=True, **options
        )
        found = vecconv.load(tmp_path / "out", format=target).columns
    for name, array in PLAIN.items():
        assert found[name] == [None if row is None else array[row].as_py() for row in rows], name


@pytest.mark.parametrize("name", EVERY_TYPE)
def test_duplicates_takes_rows_of_every_type(tmp_path, name):
    table = table_with(cell=EVERY_TYPE[name]).set_column(0, "id", pa.array(["a", "b", "a"]))
    with remarks("rows dropped"):
        vecconv.save(tmp_path / "a.vecl", table, duplicates="last")
    found = vecconv.load(tmp_path / "a.vecl").to_arrow()["cell"].combine_chunks()
    wanted = EVERY_TYPE[name].slice(1)
    if name == "dictionary":  # whose unused categories are gone
        found, wanted = found.dictionary_decode(), wanted.dictionary_decode()
    assert found.equals(wanted)


@pytest.mark.parametrize("format", HOLDERS)
def test_verify_looks_at_the_columns(tmp_path, monkeypatch, format):
    def then_changed(self, batches):
        for batch in batches:
            self.add(batch)
            changed = ArrowColumn(pa.array(["a", "b", "C"]))
            yield type(batch)(batch.vectors, batch.keys, {"text": changed})

    monkeypatch.setattr(Fingerprint, "over", then_changed)
    table, options = table_with(text=["a", "b", "c"]), {"keep": "text", "verify": True}
    with any_warnings():
        message = refusal(vecconv.save, tmp_path / "a", table, format=format, **options)
    assert message.endswith("it differs in its column 'text'")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", NAMED)
def test_one_text_column_verifies_without_keys(tmp_path, format):
    with any_warnings():
        table = table_with(text=["a", "b", "c"])
        assert vecconv.save(
            tmp_path / "a", table, format=format, drop_keys=True, verify=True
        ).verified


@pytest.mark.parametrize("format", ["records", "csv", "projector"])
@pytest.mark.parametrize("name", ["duration_ns", "far_timestamp"])
def test_text_formats_give_back_times_that_python_lacks(tmp_path, format, name):
    vecconv.save(tmp_path / "a", table_with(cell=EVERY_TYPE[name]), format=format)
    assert vecconv.load(tmp_path / "a").columns["cell"].array.equals(EVERY_TYPE[name])


def test_parquet_reports_or_refuses_the_types_that_it_lacks(tmp_path):
    out, seconds = tmp_path / "a.parquet", pa.timestamp("s")
    assert "the column 'cell', which is month_day" in refusal(
        vecconv.save, out, table_with(cell=ARROW_ONLY["interval"])
    )
    with remarks(r"no timestamp\[s\], so the column 'cell' is timestamp\[ms\]"):
        assert "overflow" in refusal(
            vecconv.save, out, table_with(cell=pa.array([2**62] * 3, seconds))
        )
    assert not out.exists()


@pytest.mark.parametrize("name", ["a.vecl", "a.safetensors"])
@pytest.mark.parametrize("options", [{"select": KEYS[::-1]}, {"duplicates": "first"}, {"dim": 3}])
def test_steps_that_compute_nothing_leave_int8_as_it_is(tmp_path, name, options):
    vecconv.save(tmp_path / "in.vecl", VALUES, KEYS, dtype="int8")
    assert vecconv.convert(tmp_path / "in.vecl", tmp_path / name, **options).dtype == "int8"
    assert vecconv.diff(tmp_path / "in.vecl", tmp_path / name, any_order=True).equal
