import numpy as np
import pytest
from ml_dtypes import bfloat16

from vecconv.core.aligned import page_aligned


@pytest.mark.parametrize("dtype", [np.uint8, bfloat16, np.float64])
@pytest.mark.parametrize("shape", [(1,), (3, 5), (5000, 300)])
def test_an_array_starts_on_a_page(shape, dtype):
    array = page_aligned(shape, dtype)
    assert (array.shape, array.dtype, array.ctypes.data % 4096) == (shape, dtype, 0)
    assert array.flags.c_contiguous
    assert array.flags.writeable


def test_no_rows():
    assert page_aligned((0, 3), np.float32).shape == (0, 3)
