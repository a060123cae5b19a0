"""Setting a file's blocks aside just before they are written, which saves ext4 a third of the time.

Other file systems are left alone: Btrfs, for one, would no longer compress the file.
"""

import ctypes
import io
import sys
from functools import cache, cached_property
from typing import Any

_LEAST_BYTES = 256 << 10
_EXT4, _KEEP_SIZE = 0xEF53, 1
_libc = cache(lambda: ctypes.CDLL(None))


class ReservingFile(io.FileIO):
    reserves = True

    def write(self, content: Any, /) -> int:
        if (size := memoryview(content).nbytes) >= _LEAST_BYTES and self.reserves and self._gains:
            # If this fails for a reason that matters, so does the write.
            span = ctypes.c_int64(self.tell()), ctypes.c_int64(size)
            _libc().fallocate(self.fileno(), _KEEP_SIZE, *span)
        return super().write(content)

    @cached_property
    def _gains(self) -> bool:
        facts = (ctypes.c_long * 32)()  # a `struct statfs`, which starts with the type
        if sys.platform == "linux" and sys.maxsize > 1 << 32:
            _libc().fstatfs(self.fileno(), facts)
        return bool(facts[0] == _EXT4)
