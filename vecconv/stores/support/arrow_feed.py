"""Giving our batches to a client that pulls them, as from an Arrow stream."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Full, Queue
from typing import Any, TypeVar

from vecconv.core.arrow_values import pyarrow

T = TypeVar("T")
_END, _FAILED = object(), object()


def fed(consume: Callable[[Any], T], fields: Any, tables: Iterable[Any]) -> T:
    """What `consume` makes of a reader of the tables.

    It runs in another thread, so that the rows are made in this one: a client would turn their
    errors into its own, and sit on a Ctrl-C.
    """
    waiting: Queue[Any] = Queue(4)

    def pulled() -> Iterator[Any]:
        while (table := waiting.get()) is not _END:
            if table is _FAILED:
                raise ValueError("the rows ended in an error")
            yield from table.to_batches()

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(consume, pyarrow().RecordBatchReader.from_batches(fields, pulled()))

        def offer(item: Any) -> bool:
            while not result.done():
                with suppress(Full):
                    waiting.put(item, timeout=0.05)
                    return True
            return False

        ending = _FAILED
        try:
            if all(map(offer, tables)):
                ending = _END
        finally:
            # A client that has failed may have left a thread waiting for more.
            if not offer(ending):
                with suppress(Full):
                    waiting.put_nowait(_FAILED)
        return result.result()
