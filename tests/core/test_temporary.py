import os
import sys

import pytest

from tests.support import posix_only, refusal
from vecconv.core.temporary import temporary_file, temporary_folder


@posix_only
def test_they_are_private_and_leave_nothing(tmp_path):
    with temporary_folder(tmp_path) as folder, temporary_file(tmp_path) as file:
        (folder / "left").touch()
        file.write(b"abc")
        file.seek(0)
        assert file.read() == b"abc"
        assert [os.stat(one).st_mode & 0o777 for one in (folder, file.fileno())] == [0o700, 0o600]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("is_scratch", [True, False])
def test_a_full_disk_is_named(tmp_path, is_scratch):
    with temporary_file(tmp_path if is_scratch else None) as file, open("/dev/full", "wb") as full:
        os.dup2(full.fileno(), file.fileno())
        message = refusal(file.write, bytes(1 << 20))
    assert "No space left on device; free some space there" in message
    assert (str(tmp_path) in message, "TMPDIR" in message) == (is_scratch, not is_scratch)
