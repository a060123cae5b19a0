"""Requests to web servers. It needs the `remote` extra, so it is imported on use."""

import asyncio
import re
import string
from collections.abc import Coroutine
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import aiohttp
from fsspec.implementations.http import HTTPFileSystem  # type: ignore[import-untyped]
from yarl import URL

from vecconv.streams.remote_errors import reason_of
from vecconv.streams.retries import GaveUp, retried

_T = TypeVar("_T")
_SILENCE_SECONDS = 120
_BARE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


class WebSystem(HTTPFileSystem):  # type: ignore[misc]
    """fsspec's, but it retries, and sends a path and query as they were given."""

    def encode_url(self, url: str) -> URL:
        parts = urlsplit(url)
        return _with_target(URL(url), parts.path, parts.query)

    def run(self, work: Coroutine[Any, Any, _T]) -> _T:
        """The result of `work`, which a Ctrl-C cancels."""
        future = asyncio.run_coroutine_threadsafe(work, self.loop)
        try:
            return future.result()
        finally:
            future.cancel()

    async def ask(self, url: str, span: range | None = None, method: str = "GET") -> Any:
        """The reply, with its body unread. A status of 416 is left to the caller."""
        options = dict(self.kwargs)
        if span is not None:
            asked = {"Range": f"bytes={span.start}-{span.stop - 1}"}
            options["headers"] = {**options.get("headers", {}), **asked}
        session = await self.set_session()
        reply = await session.request(method, self.encode_url(url), **options)
        if span is None or reply.status != 416:
            reply.raise_for_status()
        return reply

    async def _info(self, url: str, **options: Any) -> Any:
        return await retried(partial(super()._info, url, **options))

    async def _ls_real(self, url: str, detail: bool = True, **options: Any) -> Any:
        try:
            return await retried(partial(super()._ls_real, url, detail, **options))
        except aiohttp.ClientOSError as error:
            raise GaveUp(reason_of(error)) from None


def web_system() -> WebSystem:
    silence = _SILENCE_SECONDS
    return WebSystem(
        use_listings_cache=False,
        client_kwargs={
            "timeout": aiohttp.ClientTimeout(total=None, sock_connect=silence, sock_read=silence),
            "trust_env": True,
            # Sizes and ranges must count the bytes as stored.
            "auto_decompress": False,
            "headers": {"Accept-Encoding": "identity"},
            "requote_redirect_url": False,
            "middlewares": (_escaping_redirects,),
        },
    )


async def _escaping_redirects(request: aiohttp.ClientRequest, send: Any) -> Any:
    request.url = _with_target(request.url, request.url.raw_path, request.url.raw_query_string)
    return await send(request)


def _with_target(server: URL, path: str, query: str) -> URL:
    """A signature covers the very bytes, so only what cannot be sent is escaped."""
    path, query = (
        quote(_BARE_PERCENT.sub("%25", part), string.punctuation, errors="surrogateescape")
        for part in (path, query)
    )
    root = str(server.with_path("/")).removesuffix("/")
    return URL(f"{root}{path}?{query}", encoded=True)
