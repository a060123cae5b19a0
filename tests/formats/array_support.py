"""What the tests of the array formats share."""

import gzip

import numpy as np

from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.reading.inputs import Inputs
from vecconv.reading.one_file import open_file


def matrix(dtype="float32", rows=5, dim=3):
    values = np.random.default_rng(rows).uniform(1, 120, (rows, dim))
    return values.astype(dtype)


def native(values):
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def as_stream(path):
    """The same bytes with no size and no seeking, as from a pipe."""
    packed = path.with_name(path.name + ".gz")
    packed.write_bytes(gzip.compress(path.read_bytes(), 1))
    return packed


def as_file(path):
    return path


def cut(path, count):
    path.write_bytes(path.read_bytes()[:-count])
    return path


def altered(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))
    return path


def opened(path, context, **options):
    """A context manager for the file's source and its reading."""
    return open_file(Inputs.of_file(Location.input(path), None, ReadOptions(**options)), context)


def view_of(path, access="mmap", **options):
    """The source is closed by the time the view is returned."""
    with opened(path, Context(), **options) as (_, reading):
        return reading.view and reading.view(access)
