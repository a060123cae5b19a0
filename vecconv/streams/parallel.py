"""Work on threads, with results in order and few in flight."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from typing import TypeVar

from vecconv.core.errors import VecconvError

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `map`. Items start in order, so one may wait for an earlier one."""
    items = iter(items)
    # The first item goes alone: small files, and a preview of large ones, then need no threads.
    yield from map(work, islice(items, 1))
    if workers == 1:
        yield from map(work, items)
        return
    second = list(islice(items, 1))
    if not second:
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, "vecconv")
    try:
        for item in chain(second, items):
            try:
                pending.append(pool.submit(work, item))
            except RuntimeError as error:
                raise VecconvError(f"{error}; pass --threads 1 to do without") from None
            if len(pending) >= workers + 4:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # Nothing is cancelled: an item that has started may be waiting for one that has not.
        pool.shutdown()
