"""A pickle runs nothing, and its size bounds the work."""

import os
import pickle
import pickletools
import struct
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table, random_table, refusal, warns
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.formats.pickled import machine
from vecconv.formats.pickled.cells import as_cell
from vecconv.formats.pickled.values import Budget, as_blob


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("format", ["pickle", "torch", "gensim"])
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_that_would_create_a_file_creates_none(file, tmp_path, format, protocol):
    made = tmp_path / "made"
    for call in (Call(open, str(made), "w"), Call(os.mkdir, str(made))):
        path = file(pickle.dumps(call, protocol), "t.pkl")
        assert call.reduced[0].__name__ in refusal(vecconv.load, path, format=format)
        path.write_bytes(pickle.dumps({"ids": KEYS, "vectors": VALUES, "x": call}, protocol))
        with any_warnings(), suppress(vecconv.VecconvError):
            assert_table(vecconv.load(path, format=format))
        assert not made.exists()
    pickle.loads(path.read_bytes())  # our own pickle, to show that it was live
    assert made.exists()


def test_a_module_that_is_named_is_not_imported(file, tmp_path, monkeypatch):
    file("class Thing: pass", "named_in_a_pickle.py")
    monkeypatch.syspath_prepend(tmp_path)
    path = file(b"\x80\x02cnamed_in_a_pickle\nThing\n)R.", "t.pkl")
    assert "'named_in_a_pickle.Thing'" in refusal(vecconv.load, path)
    assert "named_in_a_pickle" not in sys.modules


plain_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
    | st.lists(st.floats(allow_nan=False), min_size=4, max_size=9),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)  # fmt: skip


@given(plain_data, st.integers(2, 5), st.booleans())
def test_plain_data_is_what_python_would_load(value, protocol, optimize):
    data = pickle.dumps(value, protocol)
    source = as_blob(
        pickletools.optimize(data) if optimize else data, Source(None, Notes(""))
    ).source
    assert repr(as_cell(machine.unpickle(source), Budget(source))) == repr(value)


def test_long_lists_of_text_and_the_memo_after_them():
    texts = [
        f"{n}" + ("\u0514\u008c", "", "é" * 127, "x" * 140, "\u3514\u0300")[n % 5]
        for n in range(5000)
    ]
    value = [[*texts[:2500], None, "", *texts[2500:]], texts[::-1], dict.fromkeys(texts, 70_000)]
    source = as_blob(pickle.dumps(value), Source(None, Notes(""))).source
    assert machine.unpickle(source) == value


def doubling(levels, kind=list):
    value = kind(["x"])
    for _ in range(levels):
        value = kind([value, value])
    return value


def test_references_cannot_multiply_the_work(file):
    table = {"ids": KEYS, "vectors": VALUES}
    path = file(pickle.dumps(table | {"x": [doubling(50), 1, 2]}), "t.pkl")
    assert "over 16 times its size" in refusal(vecconv.load, path, vector="vectors")
    path.write_bytes(pickle.dumps([np.zeros(100_000, "f4")] * 100_000))
    assert "over 16 times its size" in refusal(vecconv.load, path)
    text = b"X" + struct.pack("<I", 10**6) + b"x" * 10**6
    path.write_bytes(b"\x80\x02c_codecs\nencode\nq\0" + text + b"\x85q\1" + b"h\0h\1R" * 999 + b".")
    assert "over 16 times its size" in refusal(vecconv.load, path)


def test_a_key_that_would_take_for_ever_to_hash(file):
    nested = pickle.dumps(doubling(80, tuple), 3)[2:-1]
    with warns("'key.0' is left out, as it holds values nested"), warns("'key.1' is left out"):
        table = vecconv.load(file(b"\x80\x03}" + nested + b"](K\1K\2es.", "t.pkl"))
    assert (table.keys, table.vectors.tolist()) == (None, [[1, 2]])


def test_cycles(file):
    table, cycle = {"ids": KEYS, "vectors": VALUES}, []
    cycle.append(cycle)
    table |= {"again": table, "loop": [cycle] * 3}
    with warns("'again'"), warns("'loop' is left out, as it holds values nested over 64 deep"):
        assert_table(vecconv.load(file(pickle.dumps(table), "t.pkl"), vector=None))


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (b"(" * 20_000, "nested over 10,000 deep"),
        (b"]" * 300_000 + b"a" * 299_999, "found no"),
        (b"]r\xff\xff\xff\x7f", "its memo skips entries"),
        (b"]\x8e" + struct.pack("<Q", 1 << 60), "cut short"),
        (b"]\x8b" + struct.pack("<I", 5000) + b"\1" * 5000, "an integer has 5,000 bytes"),
        (b"]h\x05", "damaged"),
        (b"](ios\nsystem\n", "no opcode that data needs"),
    ],
    ids=range(7),
)
def test_limits(file, body, problem):
    assert problem in refusal(vecconv.load, file(b"\x80\x04" + body + b".", "t.pkl"))


def test_the_count_of_opcodes_is_limited(file, monkeypatch):
    monkeypatch.setattr(machine, "MAX_OPCODES", 20)
    assert "over 20 opcodes" in refusal(vecconv.load, file(pickle.dumps(VALUES), "t.pkl"))


def test_a_shape_is_checked_against_its_bytes(file):
    data = pickle.dumps(VALUES, 4).replace(b"K\3K\3\x86", b"K\4K\3\x86")
    assert "shape (4, 3) needs 48, not 36" in refusal(vecconv.load, file(data, "t.pkl"))


def test_a_cut_at_any_byte_is_seen(file):
    whole = pickle.dumps({"ids": KEYS, "vectors": [[0.5] * 6] * 3, "n": np.arange(3)})
    for size in range(2, len(whole)):
        assert "cut short" in refusal(vecconv.load, file(whole[:size], "t.pkl")), size


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_large_array_stays_in_its_file(file, tmp_path, protocol):
    path = file(pickle.dumps(random_table(20_000, 768)[1], protocol), "t.pkl")
    tracemalloc.start()
    try:
        vecconv.convert(path, tmp_path / "o.npy", threads=2)
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()
