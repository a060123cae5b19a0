"""The row walkers of each kernel stop at the same places."""

import os

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import command
from vecconv.kernels import portable


def soup(*parts):
    return st.lists(st.sampled_from(parts), max_size=14).map(b"".join)


def assert_same_run(kernel, function, data, *arguments):
    ours, theirs = np.zeros((4, 2), np.float32), np.zeros((4, 2), np.float32)
    run = getattr(kernel, function)(data, ours, 9, *arguments)
    assert run == getattr(portable, function)(data, theirs, 9, *arguments)
    assert ours[: run[0]].tobytes() == theirs[: run[0]].tobytes()


@settings(max_examples=300)
@given(
    soup(b"k 1 2\n", b"k\t1 nan\r\n", b"1 2\n", b"k", b" ", b"\t", b"\n", b"\r", b"longer_key"),
    st.sampled_from([b"", b" ", b"\t"]),
)
def test_text_lines(kernel, data, key_end):
    assert_same_run(kernel, "read_text_lines", data, key_end, b" ", b".")
    assert kernel.cut_lines(data) == portable.cut_lines(data)


@settings(max_examples=300)
@given(
    soup(
        b'{"k":[1,2]}\n',
        b', "]\\"": [1, 2]',
        b'"k"',
        b":[1,2]",
        *(bytes([c]) for c in b'{}[],"\\ \n'),
    )
)
def test_json(kernel, data):
    assert_same_run(kernel, "read_json_lines", data)
    assert_same_run(kernel, "read_json_members", data)
    assert kernel.cut_json(data) == portable.cut_json(data)


@settings(max_examples=300)
@given(
    soup(b"\1\0\0\0k12345678", b"k 12345678", b"\n", b" ", b"\0\0\0\0", b"\xff\xff\xff\xff"),
    st.integers(0, 2),
)
def test_records(kernel, data, style):
    assert_same_run(kernel, "read_records", data, style)
    assert kernel.cut_records(data, style, 2) == portable.cut_records(data, style, 2)


def test_the_environment_can_force_the_portable_kernel():
    result = command("--version", env={**os.environ, "VECCONV_KERNEL": "portable"})
    assert result.stdout.rstrip().endswith(b"portable kernel")
