"""At each stated limit a file is read, and past it refused, under a cap on memory."""

import struct
import subprocess
import sys

import numpy as np
import pytest

import vecconv
from tests.support import assert_table, vecconv_after
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES, MAX_ROW_BYTES

LONG_KEY, HUGE = b"k" * (MAX_KEY_BYTES + 1), 2 * MAX_ROW_BYTES
ROWS = b"a 0.5 1.5\n" * 20
TOO_MUCH = {
    "key.txt": (lambda: ROWS + LONG_KEY + b" 0.5 1.5\n", "key"),
    "key.jsonl": (lambda: b'{"a":[1.5]}\n{"%b":[1.5]}\n' % LONG_KEY, "key"),
    "key.bin": (lambda: struct.pack("<III", 1, 1, len(LONG_KEY)) + LONG_KEY + bytes(4), "key"),
    "width.onlyvec": (lambda: b"0.5 " * (MAX_DIM + 1) + b"\n", "1,048,576"),
    "width.fvecs": (lambda: struct.pack("<I", MAX_DIM + 1) + bytes(4 * MAX_DIM + 4), "1,048,576"),
    "line.txt": (lambda: ROWS + b"b 0." + b"5" * HUGE, "33,554,432"),
    "line.csv": (lambda: b"id,d0\n" + b"a,0.5\n" * 20 + b'"' + b"b" * HUGE, "33,554,432"),
    "entry.json": (lambda: b'{"a":[1.5],"b":[' + b"1," * (HUGE // 2) + b"1]}", "33,554,432"),
    "depth.ndjson": (lambda: b'{"embedding":[1.5],"x":%b%b}\n' % (b"[" * 10**5, b"]" * 10**5), ""),
    "rows.vec": (lambda: b"999999999999 2\n" + ROWS[:10], "999,999,999,999"),
    "rows.fbin": (lambda: struct.pack("<II", 2**31 - 1, 1000) + bytes(4000), "2,147,483,647"),
}
CAP_MEMORY = """import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")
@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit(file, name, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    content, cause = TOO_MUCH[name]
    arguments = "inspect", "--check", "--threads=2", file(content(), name)
    ended = subprocess.run([*vecconv_after(CAP_MEMORY), *arguments], capture_output=True)
    said = ended.stderr.decode()
    assert (ended.returncode, said[:7]) == (1, "error: "), said
    assert cause in said.partition(f"{name}: ")[2]
    assert name in said
    assert len(said) < 600


@pytest.mark.parametrize("name", ["t.vec", "t.jsonl", "t.bin", "t.w2v", "t.vecl", "t.npy"])
def test_at_the_limits(tmp_path, name):
    keys, vectors = ["a", "k" * MAX_KEY_BYTES], np.full((2, MAX_DIM), 0.5, np.float32)
    vecconv.save(tmp_path / name, vectors, keys)
    assert_table(vecconv.load(tmp_path / name), keys, vectors)
