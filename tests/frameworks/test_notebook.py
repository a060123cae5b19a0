"""With Hugging Face's data sets, IPython's completion and a notebook's kernel."""

import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, assert_table, refusal


def test_a_dataset_is_saved_as_it_shows_its_rows():
    datasets = pytest.importorskip("datasets")
    whole = datasets.Dataset.from_dict({"id": KEYS, "embedding": list(VALUES), "text": list("abc")})
    some = whole.select([2, 0]).with_format("numpy")
    vecconv.save("out.parquet", some, verify=True)
    assert_table(table := vecconv.load("out.parquet"), [KEYS[2], KEYS[0]], VALUES[[2, 0]])
    assert table.columns["text"] == ["c", "a"]
    assert vecconv.diff(some, "out.parquet").equal
    vecconv.save("beside.vecl", VALUES, columns=whole.select_columns("text"))
    assert vecconv.load("beside.vecl").columns["text"] == list("abc")
    assert vecconv.load(VALUES[:2], join=some.select_columns("text")).columns["text"] == ["c", "a"]
    for wrong, cause in (
        (datasets.DatasetDict(train=whole), "splits 'train'"),
        (whole.to_iterable_dataset(), "streamed"),
        (whole.with_transform(lambda rows: rows), "transform"),
    ):
        assert cause in refusal(vecconv.save, "other.parquet", wrong)


def test_a_notebook_completes_arguments_and_shows_progress_and_rows(file):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    file(WORD2VEC, "in.vec")
    cells = [
        "import vecconv, vecconv.core.progress as p; p.QUIET_SECONDS = 0",
        "print(*get_ipython().kernel.do_complete('vecconv.convert(a, b, ov', 24)['matches'])",
        "vecconv.load('in.vec')",
        "vecconv.convert('in.vec', 'out.bin', progress=False)",
    ]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    _, completed, loaded, converted = (cell.outputs for cell in nbclient.execute(book).cells)
    assert "overwrite=" in completed[0].text.split()
    bar, table = loaded
    assert (bar.output_type, bar.data["text/html"]) == ("display_data", "")  # it is gone by now
    assert "<table>" in table.data["text/html"]
    (report,) = converted
    assert report.data["text/plain"].startswith("wrote out.bin (packed")
