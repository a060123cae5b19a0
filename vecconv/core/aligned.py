"""Memory for files to be read into."""

import math

import numpy as np
from numpy.typing import DTypeLike

from vecconv.core.batch import Array

_PAGE = 4096


def page_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`, whose large arrays start 16 bytes into a page.

    AMD's Zen 3 reads four times slower into memory that is 1 to 31 bytes further into its page
    than the file's bytes are into theirs, which is so for every file with a short header or none.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + _PAGE, np.uint8)
    return room[-room.ctypes.data % _PAGE :][:size].view(dtype).reshape(shape)
