"""Tables, matrices and frames go where paths go, and a table gives some of its rows."""

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal, warns

pa, pd, pl = map(pytest.importorskip, ("pyarrow", "pandas", "polars"))
TEXTS = ["An <b>oak</b> for $5 & $6", "élm \x1b[2J", None]
ROWS = {"id": KEYS, "embedding": list(VALUES), "text": TEXTS}
HOLDERS = {
    "table": lambda: vecconv.load("docs.parquet"),
    "opened": lambda: vecconv.open("docs.vecl"),
    "pandas": lambda: pd.DataFrame(ROWS),
    "polars": lambda: pl.from_arrow(pa.table(ROWS)),
    "arrow": lambda: pa.table(ROWS),
    "records": lambda: [
        dict(zip(ROWS, row, strict=True)) for row in zip(*ROWS.values(), strict=True)
    ],
}


@pytest.fixture(autouse=True)
def docs(own_folder):
    for name in ("docs.parquet", "docs.vecl", "docs.jsonl"):
        vecconv.save(name, pa.table(ROWS))


@pytest.mark.parametrize("holder", HOLDERS)
def test_rows_in_memory_give_what_their_file_gives(holder):
    rows = HOLDERS[holder]()
    assert vecconv.diff(rows, "docs.parquet").equal
    assert vecconv.diff("docs.parquet", vecconv.load(rows).head(2)).only_in_a == 1
    found = vecconv.inspect(rows, check=True)
    assert (found.format, found.rows, found.first_keys) == ("memory", 3, KEYS)
    assert found.first_texts == TEXTS
    report = vecconv.convert(rows, "out.jsonl", limit=2, verify=True)
    assert (report.rows, report.source_format) == (2, None)
    assert_table(written := vecconv.load("out.jsonl"), KEYS[:2], VALUES[:2])
    assert written.columns["text"] == TEXTS[:2]
    assert "has no shards" in refusal(vecconv.convert, rows, "out/", suffix=".vec")


def test_a_matrix_and_a_dict(file):
    assert vecconv.diff(VALUES, VALUES.tolist()).equal
    assert not vecconv.diff(VALUES, VALUES[::-1]).equal
    assert vecconv.diff(dict(zip(KEYS, VALUES, strict=True)), "docs.vecl", columns=False).equal
    vecconv.convert(VALUES, "out.vec", keys_file=file("\n".join(KEYS)))
    assert_table(vecconv.load("out.vec"))
    assert "does not apply to rows in memory" in refusal(vecconv.inspect, VALUES, collection="a")
    assert vecconv.diff(VALUES, "docs.parquet", vector="embedding").differing_rows == 0


def test_shrink_and_fit_take_matrices():
    vectors = random_table(60, 8)[1]
    np.save("a.npy", vectors), np.save("q.npy", vectors[:5] + 1)
    ways = vecconv.shrink("a.npy", queries="q.npy").ways
    assert vecconv.shrink(vectors, queries=vectors[:5] + 1).ways == ways
    assert vecconv.fit(vectors, -vectors, "map.safetensors").search.precision_at_1 == 1


def test_evaluate_takes_tables_queries_and_judgements():
    table, queries = vecconv.load("docs.vecl"), {"q1": VALUES[0], "q2": VALUES[2]}
    judged = {"q1": {"oak": 1}, "q2": {"élm": 1}}
    rank = [key for key, _ in table.similar(VALUES[2])].index("élm") + 1
    both = vecconv.evaluate([table, pd.DataFrame(ROWS)], queries=queries, relevant=judged)
    assert [one.mrr_at_10 for one in both.tables] == [(1 + 1 / rank) / 2] * 2
    frame = pd.DataFrame({"query_id": [0, 1], "doc_id": [0, 2]})
    (one,) = vecconv.evaluate(VALUES, queries=VALUES[[0, 2]], relevant=frame).tables
    assert one.mrr_at_10 == 1


def test_columns_as_a_dict_for_each_row():
    metadata = [{"page": 1, "tags": ["a"]}, None, {"source": "c.pdf", "page": 3}]
    vecconv.save("out.parquet", VALUES, KEYS, columns=metadata, text="source")
    frame = pl.read_parquet("out.parquet").drop("id", "embedding")
    assert frame.to_dict(as_series=False) == {
        "page": [1, None, 3],
        "tags": [["a"], None, None],
        "source": [None, None, "c.pdf"],
    }
    assert vecconv.inspect("out.parquet").text_from == "source"
    assert "3 rows but 2" in refusal(vecconv.save, "b.vecl", VALUES, columns=metadata[:2])
    assert "list of str" in refusal(vecconv.save, "b.vecl", VALUES, columns=KEYS)


@pytest.mark.parametrize("name", ["docs.parquet", "docs.vecl", "docs.jsonl"])
@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
@pytest.mark.parametrize(
    "rows", [[2, 0], slice(1, None), slice(None, None, -1), np.array([True, False, True]), []]
)
def test_take(read, name, rows):
    some, numbers = read(name).take(rows), np.arange(3)[rows]
    assert_table(some, [KEYS[row] for row in numbers], VALUES[numbers])
    assert list(some.columns["text"]) == [TEXTS[row] for row in numbers]
    assert vecconv.save("out.parquet", some, verify=True).rows == len(numbers)


def test_take_copies_and_refuses_what_is_no_row():
    table = vecconv.load("docs.parquet")
    table.head(1).vectors[:] = 0
    assert_table(table)
    assert_table(table.take(-1), KEYS[2:], VALUES[2:])
    assert table.take(table.to_pandas()["id"] == "oak").keys == ["oak"]
    for wrong in ([3], ["oak"], "oak", [True], [0.5], [[0]], None):
        refusal(table.take, wrong)


def test_take_leaves_no_value_of_a_dropped_row_among_the_categories():
    frame = pd.DataFrame({**ROWS, "owner": pd.Categorical(["a", "secret", "c"], ordered=True)})
    owners = vecconv.load(frame).take([2, 0]).to_arrow()["owner"].combine_chunks()
    assert (owners.to_pylist(), owners.dictionary.to_pylist()) == (["c", "a"], ["a", "c"])


def test_numpy_sees_the_matrix():
    table = vecconv.load("docs.parquet")
    assert np.asarray(table) is table.vectors
    assert not np.shares_memory(np.array(table), table.vectors)
    assert np.asarray(vecconv.open("docs.vecl", access="seek")).tolist() == VALUES.tolist()


def test_similar_takes_a_matrix_of_one_row():
    table = vecconv.load("docs.parquet")
    assert table.similar(VALUES[:1]) == table.similar(VALUES[0])
    assert "search() takes several" in refusal(table.similar, VALUES[:2])


def test_a_table_shows_its_columns_and_its_texts_as_text():
    table = vecconv.load("docs.parquet")
    assert repr(table) == "<Table 'docs.parquet': 3 x 3 float32, keys; columns 'text'>"
    page = table._repr_html_()
    assert "An &lt;b&gt;oak&lt;/b&gt; for $5 &amp; $6" in page
    assert "élm \\x1b[2J" in page
    assert "[0.5, -1.25, 2.0]" in page


def test_results_print_as_the_commands_do(cli):
    vecconv.save("a.vec", *random_table(30, 4)[::-1])
    for name, *files in (
        ("inspect", "docs.jsonl"),
        ("diff", "docs.vecl", "docs.jsonl"),
        ("shrink", "a.vec"),
    ):
        assert f"{getattr(vecconv, name)(*files)!r}\n" == cli(name, *files)[1]
    said = cli("convert", "docs.vecl", "b.csv")[2]
    shown = str(vecconv.convert("docs.vecl", "b.csv", overwrite=True))
    assert shown.partition(" in ")[0] == said.partition(" in ")[0]


@pytest.mark.parametrize("name", ["docs.parquet", "docs.vecl", "docs.jsonl"])
def test_inspect_shows_the_start_of_each_text(cli, name):
    lines = cli("inspect", name)[1].splitlines()
    assert lines[-3].endswith("2.0    'An <b>oak</b> for $5 & $6'")
    assert lines[-2].endswith("'élm \\x1b[2J'")


def test_showing_an_opened_database_reads_only_its_first_rows():
    pytest.importorskip("duckdb")
    vecconv.convert("docs.parquet", "docs.duckdb")
    table = vecconv.open("docs.duckdb")
    assert_table(table.head(2), KEYS[:2], VALUES[:2])
    assert "3 x 3 float32, keys; columns &#x27;text&#x27;" in table._repr_html_()
    assert table._is_lazy


def test_a_comparison_of_a_whole_column_is_no_mask():
    table = vecconv.load("docs.parquet")
    assert "False is no mask" in refusal(table.take, table.columns["text"] == "élm")


def test_shape_and_repr_follow_the_matrix():
    table = vecconv.load("docs.parquet")
    assert table.shape == vecconv.open("docs.vecl", access="seek").shape == (3, 3)
    table.vectors = table.vectors[:, :2].astype("float16")
    assert table.shape == (3, 2)
    assert "3 x 2 float16" in repr(table)


def test_a_column_of_vectors():
    series = pd.DataFrame(ROWS).set_index("id")["embedding"]
    assert_table(vecconv.load(series))
    for vectors in (series.to_numpy(), pl.from_arrow(pa.table(ROWS))["embedding"], iter(VALUES)):
        vecconv.save("out.vecl", vectors, KEYS, overwrite=True)
        assert_table(vecconv.load("out.vecl"))
    assert vecconv.convert(pa.table(ROWS).to_reader(), "streamed.vecl").rows == 3
    assert "as a frame" in refusal(vecconv.load, ROWS)


@pytest.mark.parametrize("holder", [pd.DataFrame, list])
def test_skipped_rows_take_their_cells_and_keys_along(holder, file):
    vectors = VALUES[0], None, VALUES[1], VALUES[2][:2], VALUES[2]
    tags = 0, "b", [2], 3, "e"
    rows = holder([{"embedding": v, "tag": t} for v, t in zip(vectors, tags, strict=True)])
    assert "--on-bad-row skip" in refusal(vecconv.load, rows)
    with warns("bad rows skipped: 2"):
        table = vecconv.load(rows, on_bad_row="skip", keys_file=file("oak\nx\nélm\ny\nz"))
    assert_table(table, ["oak", "élm", "z"])
    with warns("bad rows skipped: 2"):
        table = vecconv.load(rows, on_bad_row="skip", join=pa.table({"n": range(5)}))
    assert table.columns == {"tag": [0, [2], "e"], "n": [0, 2, 4]}
    assert vecconv.load(rows, limit=1).columns == {"tag": [0]}
    with warns("bad rows skipped: 2"):
        assert "frame itself" in refusal(vecconv.save, "a.vecl", rows, KEYS, on_bad_row="skip")


def test_read_options_apply_to_rows_in_memory_or_are_refused():
    halves = pa.table({"embedding": [row.astype("float16").tobytes() for row in VALUES]})
    vecconv.save("out.npy", halves, bytes_as="float16")
    assert np.load("out.npy").tolist() == VALUES.astype("float16").tolist()
    assert "columns of a frame" in refusal(vecconv.load, VALUES, bytes_as="float16")
    assert "--width is 2" in refusal(vecconv.load, VALUES, width=2)
    assert "no column 'body'" in refusal(vecconv.load, vecconv.load("docs.vecl"), text="body")
    assert repr(vecconv.inspect(VALUES)).startswith("source  the matrix")
