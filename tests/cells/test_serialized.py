"""Vectors that a program has wrapped before putting them in a cell."""

import base64
import csv
import io
import os
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import vecconv
from tests.support import assert_table, random_table, refusal, warns

KEYS, VECTORS = random_table(5, 16)


def npy(vector):
    np.save(file := io.BytesIO(), vector)
    return file.getvalue()


def sent(vector):
    return pytest.importorskip("pgvector").Vector(vector).to_binary()


def in_sqlite(folder, cells):
    with closing(sqlite3.connect(path := folder / "a.db")) as database, database:
        database.execute("CREATE TABLE notes (id TEXT, embedding BLOB)")
        database.executemany("INSERT INTO notes VALUES (?, ?)", zip(KEYS, cells, strict=True))
    return path


def in_parquet(folder, cells):
    frame = pytest.importorskip("pandas").DataFrame({"id": KEYS, "embedding": cells})
    frame.to_parquet(path := folder / "a.parquet")
    return path


def in_csv(folder, cells):
    with open(path := folder / "a.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "embedding"), *zip(KEYS, cells, strict=True)])
    return path


def in_hex(folder, cells):
    return in_csv(folder, [f"\\x{cell.hex()}" for cell in cells])


def in_json(folder, cells):
    texts = [base64.b64encode(cell).decode() for cell in cells]
    frame = pytest.importorskip("pandas").DataFrame({"id": KEYS, "embedding": texts})
    frame.to_json(path := folder / "a.jsonl", orient="records", lines=True)
    return path


@pytest.mark.parametrize("container", [in_sqlite, in_parquet, in_hex, in_json])
@pytest.mark.parametrize("wrap", [pickle.dumps, lambda v: pickle.dumps(v[None], 2), npy, sent])
def test_bytes_that_state_their_type(tmp_path, container, wrap):
    path = container(tmp_path, list(map(wrap, VECTORS)))
    assert_table(vecconv.load(path), KEYS, VECTORS)
    for named in ("float32", "uint8"):
        assert "--bytes-as does not apply" in refusal(vecconv.load, path, bytes_as=named)


def test_a_cut_or_foreign_pickle_is_a_bad_row_and_is_not_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    cells = [pickle.dumps(vector.tolist()) for vector in VECTORS]
    cells[1:3] = cells[1][:-20], pickle.dumps(Maker())
    with warns("bad rows skipped"):
        table = vecconv.load(in_sqlite(tmp_path, cells), on_bad_row="skip")
    assert np.array_equal(table.vectors, VECTORS[[0, 3, 4]])
    assert not (tmp_path / "made").exists()


def test_bare_bytes_may_start_as_pgvectors_do(tmp_path):
    rows = np.arange(80, dtype="u1").reshape(5, 16)
    rows[2, :4] = 0, 3, 0, 0
    path = in_parquet(tmp_path, list(map(bytes, rows)))
    assert np.array_equal(vecconv.load(path, bytes_as="uint8").vectors, rows)


def test_json_is_not_appended_among_pickles(tmp_path):
    path = in_sqlite(tmp_path, list(map(pickle.dumps, VECTORS)))
    assert "pickles" in refusal(
        vecconv.save, path, VECTORS[:1], ["new"], append=True, collection_name="notes"
    )


@pytest.mark.parametrize("container", [in_csv, in_parquet])
@pytest.mark.parametrize("spelling", ["c({})", "['{}']", "{{'embedding': array([{}])}}"])
def test_lists_in_text(tmp_path, container, spelling):
    gap = "', '" if spelling.startswith("[") else ", "
    cells = [spelling.format(gap.join(map(str, vector))) for vector in VECTORS]
    assert_table(vecconv.load(container(tmp_path, cells)), KEYS, VECTORS)


def test_the_other_fields_of_a_dict_are_named_as_lost(tmp_path):
    cells = [repr([{"embedding": vector.tolist(), "box": {"x": 3}}]) for vector in VECTORS]
    name = refusal(vecconv.load, path := in_csv(tmp_path, cells)).split("--vector '")[1]
    assert_table(vecconv.load(path, vector=name.partition("'")[0]), KEYS, VECTORS)
