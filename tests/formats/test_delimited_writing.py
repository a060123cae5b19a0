import csv
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, ROWS, VALUES, assert_table, random_table, refusal, remarks
from vecconv.bench.datasets import write_batches
from vecconv.core.batch import Batch, Schema
from vecconv.core.location import Location
from vecconv.core.options import WriteOptions
from vecconv.writing.target import plan_target

ODD_KEYS = ["a,b", 'say "hi"', "two\nlines", "cr\r", "tab\t", " pad ", "NA", "007", "", "山", '"']
both = pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv", "\t")])


def write(path, columns, **options):
    schema = Schema(3, VALUES.dtype, has_keys=True, columns=tuple(columns))
    target = plan_target(Location.output(path), None, WriteOptions(**options))
    write_batches(target, schema, [Batch(VALUES, KEYS, columns)])
    return path


def read(path):
    table = vecconv.load(path)
    return table._schema, table


@both
def test_written_bytes(tmp_path, name, separator):
    vecconv.save(tmp_path / name, VALUES, KEYS)
    wanted = ("id d0 d1 d2\n" + ROWS).replace(" ", separator)
    assert (tmp_path / name).read_bytes() == wanted.encode()


def test_names_can_be_chosen(tmp_path):
    path = write(tmp_path / "t.csv", {"d0": [1, 2, 3]}, key_name="word", vector_name="emb")
    assert path.read_text("utf-8").startswith("word,emb_0,emb_1,emb_2,d0\n")
    assert_table(vecconv.load(path))


@pytest.mark.parametrize("dim", [1, 3])
def test_keyless_rows_stay_keyless(tmp_path, dim):
    vecconv.save(tmp_path / "t.csv", VALUES[:, :dim])
    assert_table(vecconv.load(tmp_path / "t.csv"), None, VALUES[:, :dim])


@pytest.mark.parametrize(
    ("keys", "integers"),
    [([2**53 + 1, -4, 2**64 - 1], True), (["1", "2", "3"], False), (["1", "007", "3"], False)],
)
def test_ids_keep_their_type(tmp_path, keys, integers):
    vecconv.save(tmp_path / "t.csv", VALUES, keys)
    schema, batch = read(tmp_path / "t.csv")
    assert (batch.keys, schema.integer_keys) == (list(map(str, keys)), integers)


COLUMNS = {
    "count": [2**63 - 1, None, -3],
    "score": [0.1, 1e-30, float("inf")],
    "flag": [True, False, None],
    "day": [date(2024, 2, 29), None, date(1, 1, 1)],
    "moment": [datetime(2024, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, tzinfo=UTC), None],
    "embedding": [[1, 2.5], [], None],
    "extra": [{"a": [None, 'é"\n']}, {}, {"b": 2**70}],
    "text": ['a,b\t"c"\r\nd', "", None],
    "zip": ["007", "12", "1.10"],
    "digits": ["1", "2", "3"],
    "words": ["true", "2024-01-01", "nan"],
    "2024": [None, None, None],
    " x, y ": ["NA", "null", " "],
}


@both
def test_columns_come_back(tmp_path, name, separator):
    _, batch = read(write(tmp_path / name, COLUMNS))
    assert_table(batch)
    assert repr(batch.columns) == repr(COLUMNS)
    vecconv.convert(tmp_path / name, again := tmp_path / f"again-{name}")
    assert again.read_bytes() == (tmp_path / name).read_bytes()


def test_columns_may_be_arrays(tmp_path):
    moments = np.array(["2024-01-02T03:04:05", "NaT", "2024-01-02"], "M8[ns]")
    arrays = {"n": np.arange(3), "m": np.eye(3, 2, dtype=int), "t": moments, "fine": moments + 1}
    assert read(write(tmp_path / "t.csv", arrays))[1].columns == {
        "n": [0, 1, 2],
        "m": [[1, 0], [0, 1], [0, 0]],
        "t": [datetime(2024, 1, 2, 3, 4, 5), None, datetime(2024, 1, 2)],
        "fine": ["2024-01-02T03:04:05.000000001", None, "2024-01-02T00:00:00.000000001"],
    }


def test_types_that_do_not_come_back_are_reported(tmp_path):
    with remarks("the column '.' was written as"):
        path = write(tmp_path / "t.csv", {"a": [Decimal("1.5")] * 3, "b": [b"\xff"] * 3})
    assert read(path)[1].columns == {"a": ["1.5"] * 3, "b": ["/w=="] * 3}


def test_a_cell_changes_type_only_if_nothing_is_lost(file):
    path = file("id,d0,a,b,c,e\nk,1,007,1.10,12e3,1e-7\nl,2,8,1.2,5,3\n")
    assert read(path)[1].columns == {
        "a": ["007", "8"],
        "b": ["1.10", "1.2"],
        "c": ["12e3", "5"],
        "e": [1e-7, 3],
    }


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"ID": [1, 2, 3]}, "--key-name"),
        ({"d3": [1, 2, 3]}, "--vector-name"),
        ({"a": ["", "\ud800", ""]}, "row 2: a cell has bytes or surrogates"),
    ],
)
def test_columns_that_cannot_be_written(tmp_path, columns, message):
    assert message in refusal(write, tmp_path / "t.csv", columns)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def vectors():
    return random_table(len(ODD_KEYS), 40)[1] * np.float32(10) ** np.arange(-20, 20, dtype="f")


@both
def test_the_csv_module_reads_ours(tmp_path, vectors, name, separator):
    vecconv.save(tmp_path / name, vectors, ODD_KEYS)
    with open(tmp_path / name, newline="", encoding="utf-8") as stream:
        _, *rows = csv.reader(stream, delimiter=separator, strict=True)
    assert [row[0] for row in rows] == ODD_KEYS
    assert np.float32([row[1:] for row in rows]).tobytes() == vectors.tobytes()


@both
def test_pandas_both_ways(tmp_path, vectors, name, separator):
    pd = pytest.importorskip("pandas")
    vecconv.save(path := tmp_path / name, vectors, ODD_KEYS)
    frame = pd.read_csv(path, sep=separator, keep_default_na=False)
    assert frame["id"].tolist() == ODD_KEYS
    assert frame.iloc[:, 1:].to_numpy(np.float32).tobytes() == vectors.tobytes()
    # With LF alone as the line end, pandas would leave a CR unquoted.
    style = {"sep": separator, "lineterminator": "\r\n"}
    pd.DataFrame(vectors, index=ODD_KEYS).to_csv(path, **style)
    assert_table(vecconv.load(path), ODD_KEYS, vectors)
    pd.DataFrame(vectors).to_csv(path, index=False, **style)
    assert_table(vecconv.load(path), None, vectors)
    for cells in (vectors.tolist(), list(map(list, vectors)), list(vectors), map(repr, vectors)):
        with np.printoptions(precision=9):
            pd.DataFrame({"text": ODD_KEYS, "embedding": list(cells)}).to_csv(path, **style)
        assert_table(vecconv.load(path, key="text"), ODD_KEYS, vectors)


def test_what_pandas_prints_of_a_long_array_is_refused(tmp_path):
    pd = pytest.importorskip("pandas")
    keys, vectors = random_table(3, 1536)
    pd.DataFrame({"text": keys, "embedding": list(vectors)}).to_csv(tmp_path / "t.csv")
    assert "printed shortened" in refusal(vecconv.load, tmp_path / "t.csv")


@both
def test_polars_both_ways(tmp_path, vectors, name, separator):
    pl = pytest.importorskip("polars")
    vecconv.save(path := tmp_path / name, vectors, ODD_KEYS)
    types = {f"d{place}": pl.Float32 for place in range(40)}
    frame = pl.read_csv(path, separator=separator, schema_overrides=types)
    assert frame["id"].to_list() == ODD_KEYS
    assert frame.drop("id").to_numpy().tobytes() == vectors.tobytes()
    pl.DataFrame(vectors).with_columns(text=pl.Series(ODD_KEYS)).write_csv(
        path, separator=separator
    )
    # Polars prints 2^27 as 134217730.0, which is another number.
    assert_table(vecconv.load(path, key="text", dtype="float32"), ODD_KEYS, vectors)


def test_keep_names_keeps_the_names_of_the_values(file, tmp_path):
    text = "word,v1,v2,text\noak,0.5,1.5,a tree\n"
    vecconv.convert(file(text, "in.csv"), tmp_path / "out.csv", keep_names=True, verify=True)
    assert (tmp_path / "out.csv").read_text() == text
