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
from vecconv.streams.compression import split_compression, through_codec
from vecconv.streams.inputs import is_folder
from vecconv.streams.locations import (
    STANDARD_STREAM,
    filename_of,
    is_url,
    is_web,
    names_folder,
    shown,
)
from vecconv.streams.remote import upload
from vecconv.streams.storage import exists


def output_name(location: Location) -> str:
    return "stdout" if location == STANDARD_STREAM else shown(location)


def is_stream(location: Location) -> bool:
    """True for stdout, a pipe or a device: these are written in place."""
    if location == STANDARD_STREAM or is_url(location):
        return location == STANDARD_STREAM
    path = Path(os.path.expanduser(location))
    descriptor = os.path.abspath(path).startswith(("/dev/fd/", "/dev/stdout", "/dev/stderr"))
    return descriptor or (os.path.exists(path) and not (path.is_file() or path.is_dir()))


def check_target(location: Location, overwrite: bool) -> None:
    refuse_web(location)
    if names_folder(location) or is_folder(location):
        raise UsageError(f"{shown(location)} is a folder; name a file in it")
    if not overwrite and not is_stream(location) and exists(location):
        raise UsageError(f"{shown(location)} already exists; pass --force to replace it")


def refuse_web(location: Location) -> None:
    if is_web(location):
        raise UsageError(f"{shown(location)}: a web address can be read but not written")


def write_small(location: Location, content: bytes) -> None:
    with open_output(location, overwrite=True) as output, os_errors(output.name, "write"):
        output.stream.write(content)
        output.finish()
        output.publish()


class Output:
    """Write to `stream`, then `finish` and `publish`. Leaving the block early discards it."""

    def __init__(self, name: str, file: BinaryIO, codec: str | None, spool: bool) -> None:
        self.name = name
        self._file = file
        self._packed = through_codec(file, codec, "wb") if codec else file
        self.stream: BinaryIO = tempfile.TemporaryFile() if spool else self._packed  # noqa: SIM115

    def finish(self) -> Path | None:
        """Complete the writing. Returns where the bytes can be read back, if anywhere."""
        if self.stream is not self._packed:
            self.stream.seek(0)
            shutil.copyfileobj(self.stream, self._packed, 1 << 20)
        if self._packed is not self._file:
            self._packed.close()
        self._file.flush()
        return None

    def publish(self) -> None:
        """Put the finished output in the target's place."""

    def _release(self) -> None:
        if self._file is not getattr(sys.stdout, "buffer", None):
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # The file goes first, so that a failed run cannot add the end mark of its compression.
        layers = [layer.close for layer in (self.stream, self._packed) if layer is not self._file]
        for close in (self._release, *layers):
            with suppress(OSError, ValueError):  # after `finish` there is nothing left to fail
                close()


def open_output(location: Location, *, overwrite: bool, seekable: bool = False) -> Output:
    """The name chooses the compression."""
    codec = split_compression(filename_of(location))[1]
    with os_errors(output_name(location), "write"):
        if is_url(location):
            return RemoteOutput(str(location), overwrite, codec, spool=seekable and bool(codec))
        if not is_stream(location):
            return FileOutput(location, overwrite, codec, spool=seekable and bool(codec))
        file = sys.stdout.buffer if location == STANDARD_STREAM else open(location, "ab")  # noqa: SIM115
        return Output(output_name(location), file, codec, spool=seekable)


class FileOutput(Output):
    """A temporary file beside the target. On Linux it has no name yet, so a kill leaves nothing."""

    def __init__(
        self, location: Location, overwrite: bool, codec: str | None = None, spool: bool = False
    ) -> None:
        self.location, self._overwrite = location, overwrite
        self.path = self._local_path()
        self.temporary = self.path.with_name(f".vecconv-{os.urandom(8).hex()}.tmp")
        descriptor = _open_unnamed(self.path.parent)
        self._unnamed = descriptor is not None
        file = open(self.temporary, "x+b") if descriptor is None else open(descriptor, "r+b")  # noqa: SIM115
        super().__init__(output_name(location), file, codec, spool)

    def _local_path(self) -> Path:
        return Path(os.path.realpath(os.path.expanduser(self.location)))

    def finish(self) -> Path:
        super().finish()
        if self._unnamed:
            # Python follows the link in /proc only when it is given a directory descriptor.
            descriptor = self._file.fileno()
            os.link(f"/proc/self/fd/{descriptor}", self.temporary, src_dir_fd=descriptor)
        self._file.close()
        with suppress(OSError):  # no old file, or a file system without modes
            shutil.copymode(self.path, self.temporary)
        return self.temporary

    def publish(self) -> None:
        check_target(self.location, self._overwrite)
        os.replace(self.temporary, self.path)

    def _release(self) -> None:
        try:
            self._file.close()
        finally:
            self.temporary.unlink(missing_ok=True)


class RemoteOutput(FileOutput):
    """Staged in the temporary folder, where it can be verified, and then uploaded whole."""

    def _local_path(self) -> Path:
        return Path(tempfile.gettempdir(), "upload")

    def publish(self) -> None:
        check_target(self.location, self._overwrite)
        upload(self.temporary, str(self.location))


def _open_unnamed(folder: Path) -> int | None:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # not every file system can
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None
