"""One of our writers at a time for a collection, on a server that has no locks.

A writer creates an empty collection as its marker, and goes on only if it then sees no other.
The marker's name says who holds it and until when, so that a killed run's can be told.
"""

import hashlib
import os
import re
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import sleep, time

from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.stores.support.documents.server import Forbidden, T

MARKER = re.compile(
    r"vecconv-lock-(?P<of>\w{8})-(?P<run>\w{6})-(?P<machine>\w{8})-(?P<pid>\d{1,9})-(?P<end>\d+)".replace(
        "-", "[-_]"
    )
)
_LEASE_SECONDS, _RENEWAL_SECONDS = 600, 60
_TIE_SECONDS = (0.05, 0.2, 0.5, 1, 2)
_runs_here: set[str] = set()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _machine() -> str:
    """The same wherever a pid means the same process. Containers may share a host's name."""
    parts = [socket.gethostname()]
    with suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text()]
        parts += [os.readlink("/proc/self/ns/pid")]
    return _digest(" ".join(parts))


def _is_abandoned(marker: re.Match[str]) -> bool:
    if int(marker["end"]) < time():
        return True
    if marker["machine"] != _machine():
        return False
    if (pid := int(marker["pid"])) == os.getpid():
        return marker["run"] not in _runs_here
    try:
        if os.name == "posix":  # on Windows, signal 0 is Ctrl-C
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@dataclass
class ServerLock:
    names: Callable[[], Iterable[str]]
    """Of all collections, asked anew."""
    create: Callable[[str], object]
    drop: Callable[[str], object]
    notes: Notes
    separator: str = "-"
    _collection: str = field(default="", init=False)
    marker: str = field(default="", init=False)
    """The name of ours, while it is held."""

    def __post_init__(self) -> None:
        self._run = os.urandom(3).hex()
        self._released, self._renewing = threading.Event(), threading.Lock()

    def acquire(self, collection: str) -> None:
        """Also again, for another collection, once it is released."""
        self._collection, self._released = collection, threading.Event()
        self._refuse(self._others())
        _runs_here.add(self._run)
        self.marker = self._new_marker()
        try:
            self.create(self.marker)
        except Forbidden:
            self.marker = ""
            self.notes.warn(
                "this login may not create the collection that serves as a lock, so see that no "
                f"other run writes to {show(collection, 200)} meanwhile"
            )
            return
        for seconds in _TIE_SECONDS:  # of two that came at once, the later name gives way
            if not (others := self._others()) or min(others) < self.marker:
                break
            sleep(seconds)
        self._refuse(others)
        threading.Thread(target=self._renew, args=[self._released], daemon=True).start()

    def check(self) -> None:
        """Ahead of a commit. A run that was suspended for long may have lost its lock."""
        with self._renewing:
            if self.marker and self.marker not in self.names():
                raise self.notes.error(
                    f"the lock on {show(self._collection, 200)} expired or was deleted, so another "
                    "run may have written to it; try again"
                )

    def usual(self, settings_of: Callable[[str], dict[str, T]]) -> dict[str, T]:
        """Each server has its own defaults, and the marker has just got them."""
        try:
            return settings_of(self.marker) if self.marker else {}
        except OSError:
            self.check()
            raise

    def release(self) -> None:
        """Also after `acquire` has failed."""
        self._released.set()
        with self._renewing, suppress(OSError):
            _runs_here.discard(self._run)
            if marker := self.marker:
                self.marker = ""
                self.drop(marker)

    def _new_marker(self) -> str:
        parts = _digest(self._collection), self._run, _machine(), os.getpid()
        return self.separator.join(
            map(str, ("vecconv", "lock", *parts, int(time() + _LEASE_SECONDS)))
        )

    def _others(self) -> list[str]:
        """The markers of other runs for this collection. Abandoned ones, for any, are deleted."""
        others = []
        for marker in filter(None, map(MARKER.fullmatch, list(self.names()))):
            if _is_abandoned(marker):
                with suppress(OSError):  # another run may do the same
                    self.drop(marker[0])
            elif marker["of"] == _digest(self._collection) and marker["run"] != self._run:
                others.append(marker[0])
        return others

    def _refuse(self, others: list[str]) -> None:
        if others:
            raise self.notes.error(
                f"another run is writing to {show(self._collection, 200)}; try again once it is "
                f"finished. If it was killed, wait {_LEASE_SECONDS // 60} minutes, or delete the "
                f"collection {min(others)}"
            )

    def _renew(self, released: threading.Event) -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with self._renewing, suppress(OSError, VecconvError):
                if (old := self.marker) and (new := self._new_marker()) != old:
                    self.create(new)
                    is_held = old in self.names()
                    self.marker = new if is_held else old
                    self.drop(old if is_held else new)
