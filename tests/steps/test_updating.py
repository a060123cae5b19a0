import tracemalloc

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table, random_table, remarks, warns


@pytest.mark.parametrize("batch_bytes", [1, 250, 1 << 20])
@pytest.mark.parametrize("different", [1, 40, 2000])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_rows_end_as_in_a_dict(tmp_path, monkeypatch, batch_bytes, different, dtype):
    keys = [f"k{n}" for n in np.random.default_rng(0).integers(0, different, 200)]
    columns = {"typed": np.arange(200), "text": [f"t{n}" for n in range(200)]}
    last = {key: row for row, key in enumerate(keys)}
    source, out = tmp_path / "a.vecl", tmp_path / "b.vecl"
    with any_warnings():
        vecconv.save(source, random_table(200, 4)[1], keys, columns=columns, dtype=dtype)
        stored = vecconv.load(source).vectors
    monkeypatch.setattr("vecconv.core.batch.BATCH_BYTES", batch_bytes)
    monkeypatch.setattr("vecconv.steps.updating._SPAN_BYTES", 8 * batch_bytes)
    with remarks(f"update an earlier row of their key: {200 - len(last)} "):
        assert vecconv.convert(source, out, duplicates="update").dtype == dtype
    assert_table(table := vecconv.load(out), list(last), stored[list(last.values())])
    assert list(table.columns["typed"]) == list(last.values())
    assert list(table.columns["text"]) == [f"t{row}" for row in last.values()]


def test_an_append_keeps_every_rows_number(tmp_path):
    vecconv.save(store := tmp_path / "a.vecl", VALUES, KEYS)
    with remarks("update an earlier row of their key: 1 .row 5, key 'oak'"):
        report = vecconv.save(store, -VALUES[:2], ["ash", "oak"], append=True, duplicates="update")
    assert report.appended == 1
    assert_table(
        vecconv.load(store), [*KEYS, "ash"], np.vstack([-VALUES[1], VALUES[1:], -VALUES[0]])
    )


def test_without_repeats_and_with_select(file):
    assert vecconv.load(file("a 1 2\nb 3 4\n"), duplicates="update").keys == ["a", "b"]
    with warns("the last being selected"):
        table = vecconv.load(file("a 1 2\na 3 4\n"), duplicates="update", select=["a"])
    assert table.vectors.tolist() == [[3, 4]]


def test_long_cells_count_towards_the_rows_that_move_at_once(monkeypatch):
    keys = [f"k{n % 8000}" for n in range(16_000)]
    texts = [f"{n:4000}" for n in range(16_000)]
    with any_warnings():
        vecconv.save("a.ndjson", random_table(16_000, 4)[1], keys, columns={"text": texts})
    monkeypatch.setattr("vecconv.streams.chunks.CHUNK_BYTES", 1 << 18)
    tracemalloc.start()
    try:
        with remarks("update an earlier row"):
            vecconv.convert("a.ndjson", "b.ndjson", duplicates="update", threads=1)
        assert tracemalloc.get_traced_memory()[1] < 8000 * 4000  # the texts that move
    finally:
        tracemalloc.stop()
    assert list(vecconv.load("b.ndjson").columns["text"]) == texts[8000:]
