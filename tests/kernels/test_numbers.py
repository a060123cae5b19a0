import itertools
import random
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import exact_float32
from vecconv.kernels.interface import print_room


def parse(kernel, tokens, dtype=np.float32, separator=" "):
    out = np.empty(len(tokens), dtype)
    parsed = kernel.parse_values(separator.join(tokens).encode(), out, separator.encode(), b".")
    return out if parsed else None


def assert_exact(kernel, tokens):
    tokens = [token for token in tokens if exact_float32(token) is not None]
    assert parse(kernel, tokens).view(np.uint32).tolist() == list(map(exact_float32, tokens))


def printed(kernel, values):
    vectors, frame = values.reshape(1, -1), (b"",)
    out = memoryview(bytearray(print_room(vectors, frame, frame)))
    return bytes(out[: kernel.print_rows(vectors, frame, frame, b" ", out)]).decode().split(" ")


def finite_floats(count, seed):
    values = np.random.default_rng(seed).integers(0, 1 << 32, count, np.uint32).view(np.float32)
    return values[np.isfinite(values)]


def test_one_rounding_not_two(kernel):
    assert parse(kernel, ["7.038531e-26"]).view(np.uint32)[0] == 0x15AE43FD
    assert parse(kernel, ["16777217.000000001", "16777217"]).tolist() == [16777218, 16777216]


@pytest.mark.parametrize(
    "style", ["%.3f", "%f", "%.5g", "%.9g", "%.13f", "%.17g", "%.18e", "%.40f"]
)
def test_printf_styles(kernel, style):
    rng = np.random.default_rng(1)
    values = np.r_[
        rng.standard_normal(900), rng.standard_normal(300) * 10.0 ** rng.integers(-9, 9, 300)
    ]
    assert_exact(kernel, [style % value for value in values])


@pytest.mark.parametrize("decimals", range(8))
def test_few_decimals(kernel, decimals):
    numbers = np.random.default_rng(decimals).uniform(-10, 10, 800)
    tokens = [f"{number:.{decimals}f}" for number in numbers]
    tokens[::100] = "-0.0", "7.", ".5", "12.5", "1e-3", "+1.5", "0.1234567", "-9.999999"
    assert_exact(kernel, tokens)


def test_halfway_cases_and_their_neighbours(kernel):
    lows = np.r_[finite_floats(300, 2), np.float32([0, 1e-45, 1, 2**-126, 3.4028233e38])]
    lows = np.r_[lows, np.random.default_rng(3).standard_normal(300, dtype=np.float32)]
    tokens = []
    with localcontext(prec=200):
        for low in lows:
            high = np.nextafter(low, np.float32(np.inf))
            half = (Decimal(float(low)) + Decimal(float(high))) / 2
            tokens += [f"{half:f}", f"{half.next_plus():e}", f"{half.next_minus():e}"]
            tokens += [f"{half:.{digits}e}" for digits in (12, 14, 15, 16, 17, 18)]
    assert_exact(kernel, tokens)


def test_short_tokens_that_lie_exactly_halfway(kernel):
    assert_exact(kernel, [str(16777217 + 2 * n) for n in range(40)] + ["8388608.5", "8388609.5"])


@given(
    st.lists(
        st.from_regex(
            r"[+-]?([0-9]{1,22}\.?[0-9]{0,22}|\.[0-9]{1,22})([eE][+-]?[0-9]{1,2})?", fullmatch=True
        ),
        max_size=20,
    )
)
def test_any_spelling(kernel, tokens):
    assert_exact(kernel, ["0", *tokens])
    assert parse(kernel, ["0", *tokens], np.float64).tolist() == [0, *map(float, tokens)]


def test_the_ends_of_the_range(kernel):
    largest = "340282356779733661637539395458142568447"
    assert_exact(
        kernel,
        [largest, "1e-45", "7e-46", "7.1e-46", "-1e-60", "0e99", "-0", "0." + "0" * 99 + "1"],
    )
    assert parse(kernel, ["1e-99999999999999999999999", "0e99999999999999999999"]).tolist() == [
        0,
        0,
    ]
    for token in (str(int(largest) + 1), "1e39", "-1e999", "1e99999999999999999999999"):
        assert parse(kernel, [token]) is None
    assert parse(kernel, ["1e309"], np.float64) is None


def test_nan_and_infinity(kernel):
    tokens = ["nan", "-nan", "NaN", "-nan(ind)", "inf", "-Infinity", "+INF"]
    bits = [0x7FC00000, 0xFFC00000, 0x7FC00000, 0xFFC00000, 0x7F800000, 0xFF800000, 0x7F800000]
    assert parse(kernel, tokens).view(np.uint32).tolist() == bits


NOT_NUMBERS = (
    "- + . -. e5 .e5 1e 1e+ --1 +-1 1-1 1..2 1.2.3 0x10 1_0 1,5 1f 1.5e+0x na infi ١ 1\v 1\0 1:2"
)


@pytest.mark.parametrize("token", NOT_NUMBERS.split(" "))
def test_what_is_no_number_is_refused_in_every_position(kernel, token):
    for position, others in itertools.product(range(11), ["0.25", "2.5e-01"]):
        tokens = [others] * 11
        tokens[position] = token
        assert parse(kernel, tokens) is None


@pytest.mark.parametrize(
    "text", ["1,2", "1,2,3,4", "1,,2,3", ",1,2,3", "1,2,3,", "1 2,3", "1 2,,3", ""]
)
def test_separators_stand_once_between_values(kernel, text):
    out = np.empty(3, np.float32)
    for padding in range(0, 70):
        assert not kernel.parse_values(b" " * padding + text.encode(), out, b",", b".")
        assert kernel.parse_values(b" " * padding + b"1 ,\r\n\t2, 3 ", out, b",", b".")


def test_separators_take_turns_with_values_across_a_block(kernel):
    for letters, padding in itertools.product(itertools.product("1, ", repeat=6), range(58, 65)):
        text = "1" + " " * (padding - 1) + "".join(letters)
        out = np.empty(len(text.replace(",", " ").split()), np.float32)
        is_list = all(len(cell.split()) == 1 for cell in text.split(","))
        assert kernel.parse_values(text.encode(), out, b",", b".") == is_list, text


def test_decimal_comma(kernel):
    out = np.empty(9, np.float32)
    assert kernel.parse_values(b"0,5;-1,25;7,038531e-26;" * 2 + b"1;22,5;,5", out, b";", b",")
    assert out.tolist() == [0.5, -1.25, 7.038530691851209e-26] * 2 + [1, 22.5, 0.5]
    assert not kernel.parse_values(b"0.5", out[:1], b";", b",")


@pytest.mark.parametrize(("style", "most_digits"), [("f", 6), ("f", 16), ("f", 32), ("e", 30)])
def test_mangled_lists_get_the_portable_verdict(kernel, style, most_digits):
    from vecconv.kernels import portable

    rng = random.Random(4)
    for _ in range(1500):
        values = [
            rng.gauss(0, 1) * 10 ** rng.choice([0, 0, rng.randint(-45, 0)]) for _ in range(12)
        ]
        tokens = [f"{value:.{rng.randint(0, most_digits)}{style}}" for value in values]
        text = bytearray(", ".join(tokens).encode())
        text[rng.randrange(len(text))] = rng.choice(b"0123456789.,-+eE \t/:n\x80\xb0")
        ours, theirs = np.zeros(12, np.float32), np.zeros(12, np.float32)
        parsed = kernel.parse_values(text, ours, b",", b".")
        assert parsed == portable.parse_values(text, theirs, b",", b"."), text
        assert not parsed or ours.tobytes() == theirs.tobytes()


def test_printing_is_shortest_and_reads_back(kernel):
    powers = np.float32(2) ** np.arange(-149, 128, dtype=np.float32)
    usual = np.random.default_rng(5).standard_normal(3000, dtype=np.float32)
    values = np.r_[usual, usual.round(3), powers, finite_floats(3000, 6), np.float32([0, -0.0] * 8)]
    tokens = printed(kernel, values)
    assert list(map(exact_float32, tokens)) == values.view(np.uint32).tolist()
    wanted = [v if abs(v) >= 1 << 24 else np.format_float_scientific(v) for v in values]
    assert tokens == [repr(float(number)) for number in wanted]


def test_printing_other_types(kernel):
    doubles = [
        0.1,
        -1.7976931348623157e308,
        -2.2250738585072014e-308,
        1e16,
        123456.0,
        -1.2345678901234567e-4,
    ]
    assert printed(kernel, np.array(doubles)) == list(map(repr, doubles))
    assert printed(kernel, np.array([-(2**63), 0, 7])) == ["-9223372036854775808", "0", "7"]
    assert printed(kernel, np.float32([np.nan, -np.nan, -np.inf])) == ["nan", "-nan", "-inf"]


def doubles(count):
    values = np.random.default_rng(7).integers(0, 1 << 64, count, np.uint64).view(np.float64)
    powers = 2.0 ** np.arange(-1074, 1024)
    return np.r_[values[np.isfinite(values)], powers, np.nextafter(powers, 0), 10.0 ** np.r_[:309]]


def test_doubles_are_printed_and_read_as_python_does(kernel):
    values = doubles(3000)
    tokens = printed(kernel, values)
    assert tokens == list(map(repr, values.tolist()))
    assert parse(kernel, tokens, np.float64).tobytes() == values.tobytes()


@pytest.mark.parametrize("style", ["%r", "%.17g", "%.18e", "%.3f", "%.19f", "%.24f", "%020.0f"])
def test_doubles_of_everyday_sizes(kernel, style):
    chance = np.random.default_rng(3)
    values = chance.standard_normal(4000) * 10.0 ** chance.integers(-12, 20, 4000)
    tokens = [style % value for value in values.tolist()]
    tokens += ["0", "-0", "0.", "-0.0", ".5", "0e-99", "0.000000000", "9" * 16 + ".9999e+99"]
    steps = 0, Decimal(".01"), Decimal("-.01"), Decimal("1e-9")
    for odd in (2 * chance.integers(2**52, 2**53, 100) + 1).tolist():  # halfway, in few digits
        tokens += [f"{Decimal(odd) / 2**n + step:e}" for n in range(4) for step in steps]
    assert parse(kernel, tokens, np.float64).tobytes() == np.array([*map(float, tokens)]).tobytes()


def test_halfway_between_doubles(kernel):
    tokens = []
    with localcontext(prec=1200):
        for low in doubles(200)[::11].tolist():
            half = (Decimal(low) + Decimal(np.nextafter(low, 0))) / 2
            tokens += [f"{near:e}" for near in (half, half.next_plus(), half.next_minus())]
            tokens += [f"{half:.{digits}e}" for digits in (16, 18, 19, 25)]
    assert parse(kernel, tokens, np.float64).tolist() == list(map(float, tokens))
