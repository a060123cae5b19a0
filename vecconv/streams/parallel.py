"""Work on threads, with results in order and few in flight."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice, repeat
from threading import Event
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
    elif second := list(islice(items, 1)):
        yield from on_threads(work, chain(second, items), workers, workers + 4)


def on_threads(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    in_flight: int,
    is_over: Event | None = None,
) -> Generator[Result, None, None]:
    """Like `map`, with up to `in_flight` items begun whose results have not been given.

    `is_over` is set once no more results are wanted, so that long work can stop early.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, "vecconv")
    try:
        for item in items:
            try:
                pending.append(pool.submit(work, item))
            except RuntimeError as error:
                raise VecconvError(f"{error}; pass --threads 1 to do without") from None
            if len(pending) >= in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if is_over:
            is_over.set()
        # Nothing is cancelled: an item that has started may be waiting for one that has not.
        pool.shutdown()


def read_ahead(items: Iterator[Item], workers: int) -> Generator[Item, None, None]:
    """The items, of which none is None. After the first few, a thread makes them ahead of use."""
    for number, item in enumerate(items):
        yield item
        if number and workers > 1:
            break
    else:
        return
    with closing(on_threads(lambda _: next(items, None), repeat(None), 1, 2)) as made:
        while (ready := next(made)) is not None:
            yield ready


def work_behind(work: Callable[[Item], None], items: Iterable[Item], workers: int) -> None:
    """Do the work for each item in turn, on a thread, while the next is being made."""
    finished = 0

    def in_turn(numbered: tuple[int, Item]) -> None:
        nonlocal finished
        if numbered[0] == finished:  # else the one before has failed
            work(numbered[1])
            finished += 1

    numbered = enumerate(items)
    deque(map(in_turn, numbered) if workers == 1 else on_threads(in_turn, numbered, 1, 2), 0)
