"""The native loops on mangled rows, in buffers with no slack, against the portable twin."""

import base64
import random
from collections import Counter

import numpy as np
import pytest

from tests.robustness.samples import EFFORT, mangled
from vecconv.kernels import portable
from vecconv.kernels.interface import ONLY_ITEM, CellLayout, print_room

STYLES = ("%r", "%.3f", "%.5g", "%.9g", "%.17g", "%.18e", "%d")
FRAMES = {
    "read_text_lines": (b"key %b\n", b" ", (b" ", b" ", b".")),
    "read_json_lines": (b'{"k\\"": [%b]}\n', b", ", ()),
    "read_json_members": (b',"key":[%b]', b",", ()),
}
pytestmark = pytest.mark.timeout(120 * EFFORT)


def exactly(data):
    """Unlike bytes, this has no zero after its end to hide a read too far."""
    return np.frombuffer(data, np.uint8).copy().data


def assert_alike(kernel, function, data, shape, dtype, *arguments):
    ours, theirs = np.zeros(shape, dtype), np.zeros(shape, dtype)
    run = getattr(kernel, function)(exactly(data), ours, 50, *arguments)
    assert run == getattr(portable, function)(data, theirs, 50, *arguments), data
    assert ours[: run[0]].tobytes() == theirs[: run[0]].tobytes(), data


@pytest.mark.parametrize("function", FRAMES)
def test_text(kernel, function):
    chance, (frame, separator, arguments) = random.Random(function), FRAMES[function]
    for _ in range(150 * EFFORT):
        dim, style = chance.choice((1, 7, 8, 9, 16, 33)), chance.choice(STYLES)
        spread, dtype = chance.choice((0.3, 0.3, 1e-4, 50, 1e30)), chance.choice(("f4", "f4", "f8"))
        rows = [[(style % chance.gauss(0, spread)).encode() for _ in range(dim)] for _ in "abc"]
        data = mangled(b"".join(frame % separator.join(row) for row in rows), chance)
        assert_alike(kernel, function, data, (3, dim), dtype, *arguments)
        for cut in ("cut_lines", "cut_json"):
            assert getattr(kernel, cut)(exactly(data)) == getattr(portable, cut)(data), data


def some_values(chance, dim, separator):
    style = chance.choice(STYLES)
    return separator.join((style % chance.gauss(0, 0.3)).encode() for _ in range(dim))


def assert_same_columns(kernel, function, data, dim, *arguments):
    ours, theirs = np.zeros((2, 3, dim), "f8" if len(data) % 5 == 0 else "f4")
    run = getattr(kernel, function)(exactly(data), ours, *arguments)
    assert run == getattr(portable, function)(data, theirs, *arguments), data
    assert ours[: run[0]].tobytes() == theirs[: run[0]].tobytes(), data
    return run[0]


def test_objects(kernel):
    chance, rows = random.Random(0), 0
    frames = {
        (b"v",): b'{"k": "\\"v\\\\", "m": {"v": [[1], {}]}, "v": [%b], "w": "v"}\n',
        (b"a", b"v"): b' {"v":0,"a" : {"b":[],"v":[ %b ]},"c":{"a":1}}\r\n',
        (b"a", ONLY_ITEM, b"v"): b'{"a": [{"b":[{}],"v":[%b]} ],"c":[{"v":1}]}\n',
    }
    for _ in range(300 * EFFORT):
        dim, path, by_lines = (
            chance.choice((1, 8, 33)),
            chance.choice([*frames]),
            chance.random() < 0.5,
        )
        lines = [frames[path] % some_values(chance, dim, b",") for _ in "abc"]
        data = mangled((b"" if by_lines else b",").join(lines), chance)
        rows += assert_same_columns(kernel, "read_objects", data, dim, path, by_lines)
        at, most = chance.choice((0, 0, 5, 9999)), chance.choice((-1, -1, 0, 2))
        assert kernel.find_objects(exactly(data), at, most) == portable.find_objects(
            data, at, most
        ), data
        state = chance.choice((1, 1, 2)), chance.random() < 0.1
        assert kernel.find_entry_ends(exactly(data), *state) == portable.find_entry_ends(
            data, *state
        ), data
        digits = bytes(chance.choices(b"0.17,", (6, 2, 6, 6, 1), k=45))
        for text in (data, digits):
            assert kernel.has_long_number(exactly(text)) == portable.has_long_number(text)
    assert rows > 100


def test_objects_in_base64(kernel):
    chance, rows = random.Random(0), 0
    for _ in range(300 * EFFORT):
        dim = chance.randint(1, 9)
        texts = [base64.b64encode(chance.randbytes(4 * dim)) for _ in "abc"]
        data = mangled(b"".join(b'{"v": "%b"}\n' % text for text in texts), chance)
        rows += assert_same_columns(kernel, "read_objects", data, dim, (b"v",), True, False, True)
    assert rows > 100


def test_cells(kernel):
    chance, rows = random.Random(0), 0
    others = (b"key", b"", b'""', b'"a ""b"",;\t\n"', b'a"b')
    for _ in range(300 * EFFORT):
        dim, separator = chance.choice((1, 8, 33)), chance.choice((b",", b";", b"\t"))
        layout = CellLayout(separator, b".", *chance.choices(range(3), k=2), chance.random() < 0.5)
        data = b""
        for _ in "abc":
            cells = chance.choices(others, k=layout.before + layout.after)
            frame = chance.choice((b'"[%b]"', b'"%b"', b"{%b}")) if layout.in_one_cell else b"%b"
            between = chance.choice((b", ", b" ")) if layout.in_one_cell else separator
            cells.insert(layout.before, frame % some_values(chance, dim, between))
            data += separator.join(cells) + chance.choice((b"\n", b"\r\n"))
        data = mangled(data, chance)
        rows += assert_same_columns(kernel, "read_cells", data, dim, layout)
        cut = portable.cut_cells(data, separator, dim)
        assert kernel.cut_cells(exactly(data), separator, dim) == cut, data
    assert rows > 100


@pytest.mark.parametrize("errors", ["replace", "ignore", "surrogateescape"])
def test_cells_are_decoded_as_their_whole_is(kernel, errors):
    chance, letters = random.Random(0), "a\0\0é山😀".encode()
    for _ in range(300 * EFFORT):
        raw = bytes(chance.choices(letters, k=chance.randrange(12)))
        assert kernel.decode_cells(raw, errors) == raw.decode("utf-8", errors).split("\0")[:-1]
    assert kernel.decode_cells(letters + b"\0", "strict") == ["a", "", "é山😀"]
    with pytest.raises(UnicodeError):
        kernel.decode_cells(b"a\0\xc3\0", "strict")


def test_only_equal_keys_share_a_hash(kernel):
    chance = random.Random(0)
    for _ in range(20 * EFFORT):
        keys = [bytes(chance.choices(b"\0a", k=chance.randrange(19))) for _ in range(200)]
        data = b"".join(key + b"\xff" for key in keys)
        hashes = np.frombuffer(kernel.hash_keys(exactly(data), b"\xff", 7), np.int64).tolist()
        assert len(set(zip(keys, hashes, strict=True))) == len(set(keys)) == len(set(hashes))


def test_sifting_keeps_every_hash_that_repeats(kernel):
    chance = np.random.default_rng(0)
    for count in [0, 1, 2, *chance.integers(3, 5000, 20 * EFFORT)]:
        hashes = chance.choice(chance.integers(-(2**63), 2**63, 10 * count + 1), count)
        blocks = tuple(part.tobytes() for part in np.array_split(hashes, 3))
        out = np.empty(count, np.int64)
        kept, given = (
            Counter(out[: kernel.sift_hashes(blocks, out)].tolist()),
            Counter(hashes.tolist()),
        )
        assert kept == {each: given[each] for each in given if given[each] > 1 or each in kept}


def test_records(kernel):
    chance = random.Random(0)
    for _ in range(150 * EFFORT):
        dim, style = chance.randint(1, 9), chance.randrange(3)
        row = (b"\3\0\0\0key", b"key ", b"\nkey ")[style] + chance.randbytes(4 * dim)
        data = mangled(row * 3, chance)
        assert_alike(kernel, "read_records", data, (3, dim), "f4", style)
        assert kernel.cut_records(exactly(data), style, dim) == portable.cut_records(
            data, style, dim
        )


def test_printing(kernel):
    chance = np.random.default_rng(0)
    for _ in range(50 * EFFORT):
        dim, dtype = (
            chance.integers(1, chance.choice([40, 600])),
            np.dtype(chance.choice(["f4", "f4", "f8", "i8"])),
        )
        vectors = (
            np.frombuffer(chance.bytes(2 * dim * dtype.itemsize), dtype).reshape(2, dim).copy()
        )
        vectors[0] = chance.standard_normal(dim)
        frame, texts = (b"k", b""), []
        for each in (kernel, portable):
            out = np.empty(print_room(vectors, frame, frame), np.uint8).data
            texts.append(bytes(out[: each.print_rows(vectors, frame, frame, b" ", out)]))
        assert texts[0] == texts[1]
