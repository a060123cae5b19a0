"""Staged files: a temporary one that takes its target's place, an upload, or a stream."""

import os
import shutil
import sys
import tempfile
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from vecconv.core.errors import UsageError, VecconvError, os_errors
from vecconv.core.location import Kind, Location
from vecconv.core.staged import Staged
from vecconv.streams.compression import split_compression, through_codec
from vecconv.streams.remote import upload
from vecconv.streams.storage import exists, is_folder, is_stream
from vecconv.streams.syncing import sync, sync_folder, syncing_meanwhile


def check_target(location: Location, overwrite: bool) -> None:
    refuse_web(location)
    if location.names_folder or is_folder(location):
        raise UsageError(f"{location.name} is a folder; name a file in it")
    if not overwrite and not is_stream(location) and exists(location):
        raise UsageError(f"{location.name} already exists; pass --force to replace it")


def refuse_web(location: Location) -> None:
    if location.kind is Kind.WEB:
        raise UsageError(f"{location.name}: a web address can be read but not written")


def write_small(location: Location, content: bytes, *, durable: bool = False) -> None:
    with open_output(location, overwrite=True) as output:
        output.is_durable |= durable
        output.write(content)
        output.commit()


class Output(Staged):
    """A stream, which is written in place."""

    is_durable = False
    """It is on the disk before it takes its name, as it must be if it replaces data."""

    def __init__(self, location: Location, file: BinaryIO, spool: bool) -> None:
        self.location, self.name, self._file = location, location.name, file
        codec = _codec(location)
        self._packed = through_codec(file, codec, "wb") if codec else file
        self.stream: BinaryIO = tempfile.TemporaryFile() if spool else self._packed  # noqa: SIM115
        self._is_complete = False

    def write(self, content: bytes) -> None:
        with os_errors(self.name, "write"):
            self.stream.write(content)
            self.stream.flush()

    def keeping_up(self) -> AbstractContextManager[None]:
        """Meanwhile a thread may pass on what has been written."""
        return nullcontext()

    def read_back(self) -> Path | None:
        if not self._is_complete:
            with os_errors(self.name, "write"):
                self._complete()
            self._is_complete = True
        return None

    def commit(self) -> None:
        self.read_back()
        with os_errors(self.name, "write"):
            self._publish()

    def discard(self) -> None:
        # The file goes first, so that a failed run cannot add the end mark of its compression.
        layers = [layer.close for layer in (self.stream, self._packed) if layer is not self._file]
        for close in (self._release, *layers):
            with suppress(OSError, ValueError):  # once complete, there is nothing left to fail
                close()

    def _complete(self) -> None:
        if self.stream is not self._packed:
            self.stream.seek(0)
            shutil.copyfileobj(self.stream, self._packed, 1 << 20)
        if self._packed is not self._file:
            self._packed.close()
        self._file.flush()

    def _publish(self) -> None:
        pass

    def _release(self) -> None:
        if self._file is not getattr(sys.stdout, "buffer", None):
            self._file.close()


def open_output(location: Location, *, overwrite: bool, seekable: bool = False) -> Output:
    """The name chooses the compression."""
    with os_errors(location.name, "write"):
        if not is_stream(location):
            kind = RemoteOutput if location.is_remote else FileOutput
            return kind(location, overwrite, spool=seekable and bool(_codec(location)))
        if location.kind is Kind.STDOUT and sys.stdout is None:
            raise VecconvError("stdout: cannot write: it is closed")
        file = sys.stdout.buffer if location.kind is Kind.STDOUT else open(location.path, "ab")  # noqa: SIM115
        return Output(location, file, spool=seekable)


def _codec(location: Location) -> str | None:
    return split_compression(location.filename)[1]


class FileOutput(Output):
    """A temporary file beside the target. On Linux it has no name yet, so a kill leaves nothing."""

    def __init__(self, location: Location, overwrite: bool, spool: bool) -> None:
        self._overwrite, self.path = overwrite, self._local_path(location)
        self.temporary = self.path.with_name(f".vecconv-{os.urandom(8).hex()}.tmp")
        descriptor = _open_unnamed(self.path.parent)
        self._unnamed, self.is_durable = descriptor is not None, os.path.exists(self.path)
        file = open(self.temporary, "x+b") if descriptor is None else open(descriptor, "r+b")  # noqa: SIM115
        super().__init__(location, file, spool)

    def keeping_up(self) -> AbstractContextManager[None]:
        return syncing_meanwhile(self._file.fileno()) if self._needs_sync else nullcontext()

    @property
    def _needs_sync(self) -> bool:
        return self.is_durable and not self.location.is_remote

    def read_back(self) -> Path:
        super().read_back()
        return self.temporary

    def _local_path(self, location: Location) -> Path:
        return location.resolved().path

    def _complete(self) -> None:
        super()._complete()
        if self._needs_sync:
            sync(self._file.fileno())
        if self._unnamed:
            # Python follows the link in /proc only when it is given a directory descriptor.
            descriptor = self._file.fileno()
            os.link(f"/proc/self/fd/{descriptor}", self.temporary, src_dir_fd=descriptor)
        self._file.close()
        with suppress(OSError):  # no old file, or a file system without modes
            shutil.copymode(self.path, self.temporary)

    def _publish(self) -> None:
        check_target(self.location, self._overwrite)
        os.replace(self.temporary, self.path)
        if self.is_durable:
            sync_folder(self.path.parent)

    def _release(self) -> None:
        try:
            self._file.close()
        finally:
            self.temporary.unlink(missing_ok=True)


class RemoteOutput(FileOutput):
    """Staged in the temporary folder, where it can be verified, and then uploaded whole."""

    def _local_path(self, location: Location) -> Path:
        return Path(tempfile.gettempdir(), "upload")

    def _publish(self) -> None:
        check_target(self.location, self._overwrite)
        upload(self.temporary, self.location.text)


def _open_unnamed(folder: Path) -> int | None:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # not every file system can
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None
