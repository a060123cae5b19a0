"""One version of a file on the web, read through as many replies as it takes."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import aiohttp
import xxhash

from vecconv.streams.remote_errors import FileChanged
from vecconv.streams.retries import BadReply, GaveUp, retried
from vecconv.streams.web import WebSystem

_CONTENT_RANGE = re.compile(r"bytes[ =](\d+)-\d+/(\d+)")


@dataclass(frozen=True)
class _Version:
    """What a reply says of the whole file. After redirects, it is the last reply that counts."""

    server: str
    etag: str | None
    modified: str | None
    size: int | None

    @classmethod
    def of(cls, reply: Any) -> Self:
        size = reply.content_length if reply.status == 200 else None
        if part := _content_range(reply):
            size = int(part[2])
        headers = reply.headers
        return cls(str(reply.url.origin()), headers.get("ETag"), headers.get("Last-Modified"), size)

    def refuse_change(self, later: Self) -> None:
        facts: dict[str, tuple[Any, Any]] = {
            "length": (self.size, later.size),
            "Last-Modified": (self.modified, later.modified),
        }
        # Mirrors share a file's date, but each has ETags of its own.
        if self.server == later.server or not (self.modified and later.modified):
            # A proxy may mark the same ETag as weak in some replies only.
            old, new = (one.etag and one.etag.removeprefix("W/") for one in (self, later))
            facts["ETag"] = old, new
        for name, pair in facts.items():
            if None not in pair and pair[0] != pair[1]:
                raise FileChanged(f"its {name} differs")

    @property
    def has_validator(self) -> bool:
        """A weak ETag does not vouch for the bytes."""
        return bool(self.modified or (self.etag and not self.etag.startswith("W/")))


def _content_range(reply: Any) -> re.Match[str] | None:
    return _CONTENT_RANGE.match(reply.headers.get("Content-Range", ""))


class _WebFile:
    def __init__(self, system: WebSystem, url: str, reply: Any) -> None:
        self._system, self._url, self._reply = system, url, reply
        self._version = _Version.of(reply)
        self._reached = 0
        self._is_open = True
        """Whether the reply goes on from the byte reached. A failure leaves it unset."""

    def close(self) -> None:
        self._system.loop.call_soon_threadsafe(self._reply.close)

    async def _ask_again(self, span: range | None = None) -> None:
        self._reply.close()
        # The address as given, since one that it redirected to may have expired.
        self._reply = await self._system.ask(self._url, span)
        if self._reply.status == 416:
            raise FileChanged("it is shorter")
        self._version.refuse_change(_Version.of(self._reply))


class RangedFile(_WebFile):
    @property
    def size(self) -> int:
        return self._version.size or 0

    def fetch(self, start: int, end: int) -> bytes:
        return self._system.run(self._fetch(start, end))

    async def _fetch(self, start: int, end: int) -> bytes:
        pieces = []
        while start < end:
            pieces.append(await retried(partial(self._piece, range(start, end)), was_reached=True))
            start += len(pieces[-1])
        return b"".join(pieces)

    async def _piece(self, span: range) -> bytes:
        """At least the first byte of `span`."""
        goes_on = self._is_open and self._reached == span.start
        self._is_open = False
        if not (piece := await self._reply.content.read(len(span)) if goes_on else b""):
            await self._ask_again(span)
            if not (part := _content_range(self._reply)) or int(part[1]) != span.start:
                raise BadReply("the server did not send the range that was asked for")
            if not (piece := await self._reply.content.read(len(span))):
                raise BadReply(f"the reply ended at byte {span.start:,}, not {span.stop:,}")
        self._is_open, self._reached = True, span.start + len(piece)
        return piece


class StreamedFile(_WebFile):
    def __init__(self, system: WebSystem, url: str, reply: Any) -> None:
        super().__init__(system, url, reply)
        self._digest = xxhash.xxh3_64()

    def read(self, count: int) -> bytes:
        return self._system.run(retried(partial(self._piece, count), was_reached=True))

    async def _piece(self, count: int) -> bytes:
        if not self._is_open:
            await self._start_again()
        self._is_open = False
        if not (piece := await self._reply.content.read(count)):
            await self._refuse_early_end()
        self._is_open, self._reached = True, self._reached + len(piece)
        self._digest.update(piece)
        return bytes(piece)

    async def _start_again(self) -> None:
        if self._reached and not self._version.has_validator:
            raise GaveUp(
                f"the connection broke at byte {self._reached:,}, and the server has no ranges, "
                "nor an ETag or date to show that a new reply is the same file; run it again"
            )
        await self._ask_again()
        left, skipped = self._reached, xxhash.xxh3_64()
        while left:
            if not (piece := await self._reply.content.read(left)):
                raise BadReply(f"the reply ended before byte {self._reached:,}")
            left -= len(piece)
            skipped.update(piece)
        # A date does not show a change within the same second.
        if skipped.digest() != self._digest.digest():
            raise FileChanged("its first bytes differ")

    async def _refuse_early_end(self) -> None:
        if self._version.size is None and "Transfer-Encoding" not in self._reply.headers:
            # Such a reply ends as a broken one does, but HEAD may know the length.
            with suppress(aiohttp.ClientError):
                async with await self._system.ask(self._url, method="HEAD") as head:
                    if not _is_encoded(self._reply):
                        self._version = replace(self._version, size=head.content_length or None)
        if (size := self._version.size) is not None and size != self._reached:
            raise BadReply(f"the reply ended at byte {self._reached:,}, not {size:,}")


def _is_encoded(reply: Any) -> bool:
    return reply.headers.get("Content-Encoding", "") not in ("", "identity")


def open_web_file(system: WebSystem, url: str, first_bytes: int) -> RangedFile | StreamedFile:
    """The file, whose first reply both shows if there are ranges and brings the first bytes."""
    return system.run(retried(partial(_open, system, url, first_bytes)))


async def _open(system: WebSystem, url: str, first_bytes: int) -> RangedFile | StreamedFile:
    reply = await system.ask(url, range(first_bytes))
    if (part := _content_range(reply)) and int(part[1]) == 0 and not _is_encoded(reply):
        return RangedFile(system, url, reply)
    # Some servers send a range without saying so.
    may_be_part = "Content-Range" in reply.headers or reply.content_length == first_bytes
    if reply.status != 200 or may_be_part:
        reply.close()
        reply = await system.ask(url)
    return StreamedFile(system, url, reply)
