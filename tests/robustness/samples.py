"""A small file of every format, and ways to damage bytes."""

import os

import numpy as np

import vecconv
from tests.support import random_table
from vecconv.formats.registry import all_formats

EFFORT = int(os.environ.get("VECCONV_TEST_EFFORT", "1"))
"""Multiplies the rounds of the fuzz tests; scripts/fuzz.sh raises it."""

WRITABLE = [name for name, format in all_formats().items() if format.writable]
_TELLING = (
    *(bytes([byte]) for byte in b'\0\xff\x80\x7f\n\r\t ,;"\\[]{}:-+.e019#'),
    *(b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", b"\0" * 8, b"\0\0\0\x40", b"\xef\xbb\xbf"),
    *(b"nan", b"null", b"1e999", b"9" * 20, b"9" * 5000, b"[" * 2000, b"\\ud800", b"\\N"),
)


def sample_file(folder, name, rows=4, dim=3, with_keys=True):
    """Returns the path and the vectors."""
    format = all_formats()[name]
    keys, vectors = random_table(rows, dim)
    if "float32" not in format.dtypes:
        vectors = (np.abs(vectors) * 20).astype(format.dtypes[0])
    path = folder / f"table{format.suffixes[0] if format.suffixes else ''}"
    keys = keys if with_keys or format.keys != "none" else None
    metric = "dot" if "metric" in format.options else None
    vecconv.save(path, vectors, keys, format=name, overwrite=True, metric=metric)
    return path, vectors


def mangled(data, random):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 4))):
        # Headers and footers decide the most.
        near = min(int(random.expovariate(1 / 40)), len(data))
        at = random.choice((near, len(data) - near, random.randint(0, len(data))))
        piece = random.choice((random.choice(_TELLING), random.randbytes(1), b""))
        if random.random() < 0.15:
            piece = data[random.randint(0, len(data)) :][: random.randint(1, 60)]
        data[at : at + random.choice((0, 1, len(piece), len(piece), random.randint(1, 30)))] = piece
    return bytes(data)
