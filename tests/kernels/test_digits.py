"""Which numbers float32 keeps to the digits that were written."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from tests.support import exact_float32
from vecconv.core.errors import DigitsLost
from vecconv.kernels.interface import print_room

# What a list's other tokens look like decides which path it takes.
FILLERS = ["0.5", "-0.123456789", "0.50000000000000000000"]
STYLES = ["%.5f", "%.6f", "%.7f", "%.8f", "%.7g", "%.8g", "%.9g", "%.13f", "%.14f", "%.15g"]
STYLES += ["%.16g", "%.17g", "%.7e", "%.13e", "%.18e", "%.27f", "%.40f", "%.0f"]


def keeps(kernel, tokens):
    out = np.empty(len(tokens), np.float32)
    try:
        assert kernel.parse_values(" ".join(tokens).encode(), out, b" ", b".", True)
    except DigitsLost:
        return False
    assert out.view(np.uint32)[-1] == exact_float32(tokens[-1])
    return True


def among_others(token):
    return [[filler.replace("-0.123456789", "-0.123456791")] * 47 + [token] for filler in FILLERS]


def by_the_rule(token):
    if (bits := exact_float32(token)) is None:
        return False
    value, written = np.uint32(bits).view(np.float32), Decimal(token).as_tuple()
    error = abs(Fraction(float(value)) - Fraction(token))
    shortest = Decimal(np.format_float_scientific(value, trim="-")).as_tuple()
    is_near = 2 * error <= Fraction(10) ** written.exponent
    return is_near or written == shortest or float(token) == float(value)


@pytest.mark.parametrize(
    ("token", "is_kept"),
    [
        *(
            (token, True)
            for token in [
                "0.1", "-0.0", "16777216", "1e+20", "0.10000000149011612", "0.100000001",
                "1.000000014901161194e-01", "0.000000000000000000e+00", "1e-45", "1e-400",
                "1.2621775e-29", "9.999999", "0.69999998807907101",
            ]
        ),
        *(
            (token, False)
            for token in [
                "16777217", "123456790", "0.30000000000000004", "1.0000000000000002", "1e39",
                "0.9999999999999999", "1e-50", "0.100000000", "16.000001", "0.10000000149011613",
                "1.000000000000000056e-01", "1.2345678e-44",
            ]
        ),
    ],
)  # fmt: skip
def test_known_tokens(kernel, token, is_kept):
    assert by_the_rule(token) == is_kept
    assert [keeps(kernel, tokens) for tokens in [[token], *among_others(token)]] == [is_kept] * 4


def some_floats(count):
    rng = np.random.default_rng(5)
    scaled = rng.standard_normal(count) * 10.0 ** rng.integers(-12, 9, count)
    values = np.r_[rng.standard_normal(count), scaled, 2.0 ** rng.integers(-149, 127, count // 4)]
    anything = rng.integers(0, 0x7F000000, count // 4, np.uint32).view(np.float32)
    return np.r_[values.astype(np.float32), values[: count // 2].astype(np.float16), anything]


@pytest.mark.parametrize("style", [*STYLES, "%r"])
def test_a_float32_in_any_style_is_kept_and_its_neighbours_go_by_the_rule(kernel, style):
    tokens = [style % value for value in some_floats(60).tolist()]
    assert keeps(kernel, tokens)
    for token in tokens:
        digits, e, exponent = token.partition("e")
        for step in (1, 5, 9):
            near = f"{digits[:-1]}{(int(digits[-1]) + step) % 10}{e}{exponent}"
            found = {keeps(kernel, tokens) for tokens in among_others(near)}
            assert found == {by_the_rule(near)}, near


def test_our_own_text_is_kept(kernel):
    values = np.r_[some_floats(2000), 2.0 ** np.arange(-149, 128)].astype(np.float32)[None]
    text = memoryview(bytearray(print_room(values, (b"",), (b"",))))
    text, back = (
        text[: kernel.print_rows(values, (b"",), (b"",), b" ", text)],
        np.empty_like(values),
    )
    assert kernel.parse_values(text, back, b" ", b".", True)
    assert back.tobytes() == values.tobytes()


def test_a_list_that_is_wrong_anyway_is_only_refused(kernel):
    out = np.empty(2, np.float32)
    for text in (b"16777217 x", b"16777217 1 2", b"16777217", b"16777217 1e400"):
        assert not kernel.parse_values(text, out, b" ", b".", True)
