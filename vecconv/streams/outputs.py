"""Output that appears whole or not at all."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

from vecconv.core.errors import UsageError, os_errors
from vecconv.core.options import Location
from vecconv.streams.inputs import STANDARD_STREAM


def output_name(location: Location) -> str:
    return "stdout" if location == STANDARD_STREAM else os.fspath(location)


def is_stream(location: Location) -> bool:
    """True for stdout, a pipe or a device: these are written in place."""
    if location == STANDARD_STREAM:
        return True
    path = Path(location).expanduser()
    descriptor = os.path.abspath(path).startswith(("/dev/fd/", "/dev/stdout", "/dev/stderr"))
    return descriptor or (os.path.exists(path) and not (path.is_file() or path.is_dir()))


def check_target(location: Location, overwrite: bool) -> None:
    path = Path(location).expanduser()
    if os.path.isdir(path) or os.fspath(location).endswith(("/", os.sep)):
        raise UsageError(f"{location} is a folder; name a file in it")
    if not overwrite and not is_stream(location) and os.path.exists(path):
        raise UsageError(f"{location} already exists; pass --force to replace it")


class Output:
    """Write to `stream`, then `finish` and `publish`. Leaving the block early discards it."""

    stream: BinaryIO

    def finish(self) -> Path | None:
        """Complete the writing. Returns where the bytes can be read back, if anywhere."""
        raise NotImplementedError

    def publish(self) -> None:
        """Put the finished output in the target's place."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with suppress(OSError):  # after `finish` there is nothing left to fail
            self.close()


def open_output(location: Location, *, overwrite: bool, seekable: bool = False) -> Output:
    with os_errors(output_name(location), "write"):
        if is_stream(location):
            return StreamOutput(location, seekable)
        return FileOutput(location, overwrite)


class StreamOutput(Output):
    def __init__(self, location: Location, seekable: bool) -> None:
        self._owned = location != STANDARD_STREAM
        self._target: BinaryIO = open(location, "ab") if self._owned else sys.stdout.buffer  # noqa: SIM115
        self.stream = tempfile.TemporaryFile() if seekable else self._target  # noqa: SIM115

    def finish(self) -> None:
        if self.stream is not self._target:
            self.stream.seek(0)
            shutil.copyfileobj(self.stream, self._target, 1 << 20)
        self._target.flush()

    def close(self) -> None:
        if self.stream is not self._target:
            self.stream.close()
        if self._owned:
            self._target.close()


class FileOutput(Output):
    """A temporary file beside the target. On Linux it has no name yet, so a kill leaves nothing."""

    def __init__(self, location: Location, overwrite: bool) -> None:
        self._location, self._overwrite = location, overwrite
        self.path = Path(os.path.realpath(Path(location).expanduser()))
        self.temporary = self.path.with_name(f".vecconv-{os.urandom(8).hex()}.tmp")
        descriptor = _open_unnamed(self.path.parent)
        self._unnamed = descriptor is not None
        self.stream = open(self.temporary, "x+b") if descriptor is None else open(descriptor, "r+b")  # noqa: SIM115

    def finish(self) -> Path:
        self.stream.flush()
        if self._unnamed:
            # Python follows the link in /proc only when it is given a directory descriptor.
            descriptor = self.stream.fileno()
            os.link(f"/proc/self/fd/{descriptor}", self.temporary, src_dir_fd=descriptor)
        self.stream.close()
        with suppress(OSError):  # no old file, or a file system without modes
            shutil.copymode(self.path, self.temporary)
        return self.temporary

    def publish(self) -> None:
        check_target(self._location, self._overwrite)
        os.replace(self.temporary, self.path)

    def close(self) -> None:
        try:
            self.stream.close()
        finally:
            self.temporary.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> int | None:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # not every file system can
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None
