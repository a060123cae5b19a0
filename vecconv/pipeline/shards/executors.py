"""Running shards' jobs: here, on local processes, or on a Dask cluster."""

import signal
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, as_completed

from vecconv.core.errors import VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.pipeline.report import Report
from vecconv.pipeline.shards.job import ShardJob, convert_shard
from vecconv.streams.locations import shown, without_secrets
from vecconv.streams.remote import remote_errors

Outcomes = Generator[tuple[int, Report | str], None, None]
"""As they come: the number of a job, and its report or what went wrong."""

_DASK_RETRIES = 2


def on_processes(jobs: list[ShardJob], workers: int) -> Outcomes:
    if workers == 1:
        for number, job in enumerate(jobs):
            try:
                yield number, convert_shard(job)
            except VecconvError as error:
                yield number, str(error)
        return
    # Unlike the standard pool, loky's does not run the caller's script again in each worker.
    from loky import ProcessPoolExecutor

    blas = {"OMP_NUM_THREADS": str(jobs[0].read.workers)}
    pool = ProcessPoolExecutor(workers, initializer=_leave_ctrl_c_to_the_parent, env=blas)
    try:
        numbers = {pool.submit(convert_shard, job): number for number, job in enumerate(jobs)}
        for future in as_completed(numbers):
            number, failure = numbers[future], future.exception()
            yield number, _explained(failure, jobs[number]) if failure else future.result()
    finally:
        pool.shutdown(kill_workers=True)


def _leave_ctrl_c_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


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
            try:
                outcome = future.result()
            except Exception as error:
                outcome = _explained(error, jobs[number])
            future.release()
            yield number, outcome


def _explained(error: BaseException, job: ShardJob) -> str:
    if isinstance(error, VecconvError):
        return str(error)
    if isinstance(error, BrokenExecutor):
        return f"{shown(job.source)}: a worker was killed, perhaps for lack of memory"
    text = f"{type(error).__name__}: {error}"
    for url in (job.source, str(job.target.location)):
        text = without_secrets(text, url)
    return f"{shown(job.source)}: {text}"
