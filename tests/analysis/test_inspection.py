import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, random_table, warns
from vecconv.analysis import inspection


@pytest.fixture
def large(tmp_path, monkeypatch, chunk_bytes):
    """Write a file that counts as large, and is damaged beyond where inspect should look."""
    monkeypatch.setattr(inspection, "_SCAN_BYTES", 400_000)
    chunk_bytes(10_000)

    def write(format, keep=1.0):
        keys, vectors = random_table(5000, 20)
        path = tmp_path / "large"
        vecconv.save(path, vectors, keys, format=format)
        content = path.read_bytes()
        path.write_bytes(content[: int(keep * len(content)) - 50] + b"?" * 50)
        return path

    return write


def test_a_small_file_is_scanned(file):
    found = vecconv.inspect(file(WORD2VEC))
    assert (found.rows, found.rows_from, found.size) == (3, "scan", len(WORD2VEC.encode()))
    assert (found.first_keys, found.first_values) == (KEYS, VALUES.tolist())


@pytest.mark.parametrize("format", ["glove", "json", "jsonl"])
def test_a_large_file_gets_a_marked_estimate(large, format):
    found = vecconv.inspect(large(format))
    assert found.rows_from == "estimate"
    assert found.rows == pytest.approx(5000, rel=0.03)


def test_a_header_is_believed_but_checked_against_the_size(large):
    with warns("promises 5,000 rows.*cut short"):
        found = vecconv.inspect(large("word2vec", keep=0.5))
    assert (found.rows, found.rows_from) == (5000, "header")
