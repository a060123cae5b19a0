import numpy as np
import pytest

from vecconv.numeric.dtypes import best_of, cast, dtype_named, largest_error


@pytest.mark.parametrize(
    ("source", "held", "best"),
    [
        ("float16", ["float64", "float32"], "float32"),
        ("bfloat16", ["float32", "float16"], "float32"),
        ("float16", ["float32", "bfloat16"], "float32"),
        ("int32", ["float32", "float64"], "float64"),
        ("int64", ["float32", "float64"], "float32"),
        ("uint8", ["float32"], "float32"),
    ],
)
def test_the_best_type_is_the_smallest_exact_one(source, held, best):
    assert best_of(held, dtype_named(source)).name == best


def test_float64_to_bfloat16_rounds_once():
    just_past_halfway = np.array([[1 + 2.0**-8 + 2.0**-40, -1 - 3 * 2.0**-8 + 2.0**-40]])
    rounded = cast(just_past_halfway, dtype_named("bfloat16")).astype(float)
    assert rounded.tolist() == [[1 + 2.0**-7, -1 - 2.0**-7]]


def test_the_error_of_a_large_integer_is_seen():
    before = np.array([[2**60 + 3]])
    assert largest_error(before, before.astype(np.float64)) == 3
