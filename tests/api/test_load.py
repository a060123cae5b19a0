import threading

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, ROWS, VALUES, WORD2VEC, assert_table, random_table, refusal, warns
from vecconv.formats.support.scanning import Scan
from vecconv.reading import collect


def test_the_table(file):
    table = vecconv.load(file(WORD2VEC))
    assert (len(table), list(table), "oak" in table, "ash" in table) == (3, KEYS, True, False)
    assert table["山"].tolist() == VALUES[2].tolist()
    assert table[["山", "oak"]].tolist() == VALUES[[2, 0]].tolist()
    assert table.to_dict() == dict(zip(KEYS, VALUES.tolist(), strict=True))
    assert table.vectors.flags.writeable
    for key in ("ash", 0):
        with pytest.raises(KeyError) as caught:
            table[key]
        assert isinstance(caught.value, vecconv.VecconvError)


def test_duplicates_keep_their_rows_and_the_first_is_found(file):
    with warns("duplicate keys: 2 .as in rows 2 and 4: 'élm'"):
        table = vecconv.load(file(ROWS + "élm 7 8 9\n山 7 8 9\n"))
    assert len(table) == 5
    assert table["élm"][0] == table.to_dict()["élm"][0] == 1.5


def test_warnings_point_at_the_caller(file):
    with warns("duplicate") as caught:
        vecconv.load(file(ROWS + ROWS))
    assert caught.pop(vecconv.VecconvWarning).filename == __file__


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_stay_in_order_when_the_size_misleads(file, chunk_bytes, monkeypatch, threads):
    """Long rows first, then short ones and blank lines: far more rows than were estimated."""
    monkeypatch.setattr(collect, "_SLAB_BYTES", 1000)
    chunk_bytes(5000)
    keys, vectors = random_table(9000, 4)
    vectors[2000:] = vectors[2000:].round()
    lines = [
        " ".join([key, *(f"{value:.{60 if row < 2000 else 9}g}" for value in values)])
        + "\n" * (1 + (row % 4000 == 3999))
        for row, (key, values) in enumerate(zip(keys, vectors.tolist(), strict=True))
    ]
    assert_table(vecconv.load(file("".join(lines)), threads=threads), keys, vectors)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("value", "piece"), [("1", 1000), ("1.0000000", 2000)])
def test_pieces_double_only_where_the_vectors_are_smaller_than_their_text(
    file, chunk_bytes, monkeypatch, threads, value, piece
):
    """Text of one-digit values gives blocks twice its size, which would pass the memory bound."""
    chunk_bytes(1000)
    sizes, cut = [], Scan._cut
    monkeypatch.setattr(Scan, "_cut", lambda *given: sizes.append(len(given[1])) or cut(*given))
    keys = [f"k{row}" for row in range(500)]
    path = file("".join(key + f" {value}" * 8 + "\n" for key in keys))
    assert_table(vecconv.load(path, threads=threads), keys, np.ones((500, 8), np.float32))
    assert piece <= max(sizes) < piece + 100


def test_dtype(file):
    assert_table(vecconv.load(file(WORD2VEC), dtype=np.float16), KEYS, VALUES.astype(np.float16))
    message = refusal(vecconv.load, file("a 1 2\nb 1 70000\n"), dtype="float16")
    assert "row 2, key 'b': float16 cannot hold the value 70000" in message


def test_a_missing_file(tmp_path):
    assert (
        refusal(vecconv.load, tmp_path / "no.vec")
        == "no.vec: cannot read: No such file or directory"
    )


def test_abandoned_batches_leave_no_threads(file, chunk_bytes):
    chunk_bytes(20)
    batches = vecconv.batches(file(WORD2VEC + ROWS * 50), threads=3)
    for _ in range(4):
        next(batches)
    batches.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("vecconv")]
