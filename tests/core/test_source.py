import errno
import os

import numpy as np
import pytest

from vecconv.core.notes import Notes
from vecconv.core.source import Source


@pytest.mark.skipif(not hasattr(os, "preadv"), reason="this system has no preadv")
def test_no_read_is_longer_than_macos_allows(tmp_path, monkeypatch):
    preadv = os.preadv

    def as_on_macos(descriptor, buffers, offset):
        if sum(map(len, buffers)) >= 1 << 31:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        return preadv(descriptor, buffers, offset)

    monkeypatch.setattr(os, "preadv", as_on_macos)
    (path := tmp_path / "in").write_bytes(b"rows")
    buffer = np.empty(1 << 31, np.uint8).data  # takes no memory until it is written to
    with path.open("rb") as stream:
        assert Source(stream, Notes("in"), size=4, path=path).read_into(0, buffer) == 4
    assert buffer[:4] == b"rows"
