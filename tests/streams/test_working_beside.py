"""One thread that runs ahead of its reader, or behind its writer."""

from threading import Event

import pytest

from vecconv.streams.parallel import on_threads, read_ahead, work_behind


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("count", range(5))
def test_every_item_comes_in_order(workers, count):
    done = []
    work_behind(done.append, read_ahead(iter(range(count)), workers), workers)
    assert done == list(range(count))


def test_reading_stays_close_to_its_use():
    items = iter(range(100))
    ahead = read_ahead(items, 2)
    assert [next(ahead) for _ in range(5)] == list(range(5))
    ahead.close()
    assert next(items) == 6


def test_no_work_follows_a_failure():
    begun = []

    def work(item):
        begun.append(item)
        if item == 2:
            raise OSError

    with pytest.raises(OSError):  # noqa: PT011
        work_behind(work, range(9), 2)
    assert begun == [0, 1, 2]


def test_long_work_hears_of_a_failure():
    is_over, heard = Event(), []

    def work(item):
        heard.append(1 / item and is_over.wait(30))

    with pytest.raises(ZeroDivisionError):
        list(on_threads(work, range(2), 2, 2, is_over))
    assert heard == [True]
