"""Staged files: a temporary one that takes its target's place, an upload, or a stream."""

import codecs
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from vecconv.core.errors import UsageError, VecconvError, harmless, os_errors
from vecconv.core.location import Location, LocationKind
from vecconv.core.staged import Staged
from vecconv.core.temporary import PREFIX, SUFFIX, temporary_file
from vecconv.streams.compression import split_compression, through_codec
from vecconv.streams.remote import upload
from vecconv.streams.reserving import ReservingFile
from vecconv.streams.storage import exists, is_folder, is_stream, local_file
from vecconv.streams.syncing import sync, sync_folder, syncing_meanwhile


def check_target(location: Location, overwrite: bool) -> None:
    refuse_web(location)
    if location.names_folder or is_folder(location):
        raise UsageError(f"{location.name} is a folder; name a file in it")
    if not overwrite and not is_stream(location) and exists(location):
        raise UsageError(f"{location.name} already exists; pass --force to replace it")


def refuse_web(location: Location) -> None:
    if location.kind is LocationKind.WEB:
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
        self._packed = self._encoding(file)
        self.stream: BinaryIO = temporary_file() if spool else self._packed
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

    def _encoding(self, file: BinaryIO) -> BinaryIO:
        codec = _codec(self.location)
        return through_codec(file, codec, "wb") if codec else file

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


def open_output(
    location: Location,
    *,
    overwrite: bool,
    seekable: bool = False,
    is_text: bool = False,
    like: Sequence[Location] = (),
) -> Output:
    """The name chooses the compression. A new file gets the mode of the first of `like` there."""
    with os_errors(location.name, "write"):
        if not is_stream(location):
            kind = RemoteOutput if location.is_remote else FileOutput
            return kind(location, overwrite, seekable and bool(_codec(location)), like)
        if location.kind is LocationKind.STDOUT and sys.stdout is None:
            raise VecconvError("stdout: cannot write: it is closed")
        is_stdout = location.kind is LocationKind.STDOUT
        file = sys.stdout.buffer if is_stdout else open(location.path, "ab")  # noqa: SIM115
        if not file.isatty():
            return Output(location, file, spool=seekable)
        output = _TerminalOutput(location, file, spool=seekable)
        if not is_text or _codec(location):
            output.discard()
            raise UsageError(
                f"{location.name} is a terminal, and this output is not text; name a file, "
                "or redirect it with > FILE"
            )
        return output


class _TerminalOutput(Output):
    def _encoding(self, file: BinaryIO) -> BinaryIO:
        return cast(BinaryIO, _Escaping(file))


class _Escaping(io.RawIOBase):
    """A terminal would obey the control characters in keys and cells."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        text = self._decoder.decode(data := bytes(data))
        self._file.write(re.sub(r"[^\t\n -~]+", lambda found: harmless(found[0]), text).encode())
        return len(data)


def _codec(location: Location) -> str | None:
    return split_compression(location.filename)[1]


class FileOutput(Output):
    """A temporary file beside the target. On Linux it has no name yet, so a kill leaves nothing."""

    def __init__(
        self, location: Location, overwrite: bool, spool: bool, like: Sequence[Location]
    ) -> None:
        self._overwrite, self.path = overwrite, self._local_path(location)
        self.temporary = self.path.with_name(PREFIX + os.urandom(8).hex() + SUFFIX)
        models = () if location.is_remote else filter(None, map(local_file, (location, *like)))
        self._model = next(filter(os.path.exists, models), None)
        """The file whose mode and group it gets, once it is complete. Until then it is private."""
        mode = 0o600 if self._model or location.is_remote else 0o666
        descriptor = _open_unnamed(self.path.parent, mode)
        self._unnamed, self.is_durable = descriptor is not None, self._model == self.path
        if descriptor is None:
            flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
            descriptor = os.open(self.temporary, flags, mode)
        self._raw = ReservingFile(descriptor, "r+")
        super().__init__(location, io.BufferedRandom(self._raw), spool)

    def keeping_up(self) -> AbstractContextManager[None]:
        self._raw.reserves = not self._needs_sync  # beside a thread that syncs, it is slower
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
        if self._model:
            if sys.platform != "win32":
                with suppress(OSError):  # a group that is not ours
                    os.chown(self.temporary, -1, self._model.stat().st_gid)
            with suppress(OSError):  # a file system without modes
                shutil.copymode(self._model, self.temporary)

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


def _open_unnamed(folder: Path, mode: int) -> int | None:
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # not every file system can
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, mode)
    return None
