"""Running shards' jobs: here, on local processes, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress

from vecconv.core.errors import DigitsLost, VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.core.urls import shown
from vecconv.pipeline.parallel.worker import Finished, ShardJob, convert_shard
from vecconv.streams.remote_errors import remote_errors

Outcome = Finished | DigitsLost | str
Outcomes = Generator[tuple[int, Outcome], None, None]
"""As they come: the number of a job, and its result or what went wrong."""

_DASK_RETRIES = 2


def on_processes(jobs: list[ShardJob], workers: int) -> Outcomes:
    if workers == 1:
        for number, job in enumerate(jobs):
            try:
                yield number, convert_shard(job)
            except VecconvError as error:
                yield number, _explained(error, job)
        return
    waiting = list(range(len(jobs)))
    while waiting:
        undone = yield from _in_pool(jobs, waiting, workers)
        # A death ends the whole pool. Those that were running go alone, with all the memory.
        for number in undone[:workers]:
            if (yield from _in_pool(jobs, [number], 1)):
                name = jobs[number].job.inputs.name
                yield number, f"{name}: its worker was killed, perhaps for lack of memory"
        waiting = undone[workers:]


def _in_pool(
    jobs: list[ShardJob], chosen: list[int], workers: int
) -> Generator[tuple[int, Outcome], None, list[int]]:
    """Returns the jobs that a worker's death left undone."""
    # Unlike the standard pool, loky's does not run the caller's script again in each worker.
    from loky import ProcessPoolExecutor

    blas = {"OMP_NUM_THREADS": str(jobs[0].job.inputs.options.workers)}
    pool = ProcessPoolExecutor(workers, initializer=_obey, initargs=(os.getpid(),), env=blas)
    undone, numbers = set(chosen), {}
    try:
        with suppress(BrokenExecutor):
            for number in chosen:
                numbers[pool.submit(convert_shard, jobs[number])] = number
        for future in as_completed(numbers):
            number, failure = numbers[future], future.exception()
            if not isinstance(failure, BrokenExecutor):
                undone.remove(number)
                yield number, _explained(failure, jobs[number]) if failure else future.result()
    finally:
        pool.shutdown(kill_workers=True)
    return sorted(undone)


def _obey(coordinator: int) -> None:
    """Leave Ctrl-C to the coordinator, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == coordinator:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan gets no new parent
        threading.Thread(target=watch, daemon=True).start()


def on_cluster(jobs: list[ShardJob], address: str, notes: Notes) -> Outcomes:
    distributed = import_extra("distributed", "dask", "--scheduler")
    with remote_errors(address, "reach the Dask scheduler"):
        client = distributed.Client(address, set_as_default=False)
    with client:
        if not client.nthreads():
            notes.about(shown(address)).warn("the cluster has no workers yet; waiting for one")
        futures = client.map(convert_shard, jobs, pure=False, retries=_DASK_RETRIES)
        numbers = {future.key: number for number, future in enumerate(futures)}
        coming = distributed.as_completed(futures, loop=client.loop)
        # A result that is still referred to would be computed again if its worker died.
        del futures
        for future in coming:
            number = numbers[future.key]
            if future.cancelled():
                raise VecconvError(
                    f"{shown(address)}: the Dask scheduler was lost or cancelled the work; "
                    "--resume does the shards that are left"
                )
            try:
                outcome: Outcome = future.result()
            except Exception as error:
                outcome = _explained(error, jobs[number])
            future.release()
            yield number, outcome


def _explained(error: BaseException, job: ShardJob) -> DigitsLost | str:
    if isinstance(error, DigitsLost):
        return error
    if isinstance(error, VecconvError):
        return str(error)
    text = f"{type(error).__name__}: {error}"
    for location in (*job.job.inputs.locations, job.output):
        text = location.hide_secrets(text)
    return f"{job.job.inputs.name}: {text}"
