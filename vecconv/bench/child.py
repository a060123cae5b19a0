"""One run of one loader, in a process that does nothing else."""

import os
import re
import signal
import sys
import time
import warnings
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from vecconv.bench.loaders import Loader
from vecconv.bench.results import Status, Timing
from vecconv.bench.subjects import Subject


class LoadRequest(NamedTuple):
    loader: Loader
    subject: Subject
    check: bool
    imports: tuple[str, ...] = ()
    """What an earlier run of this loader imported on the clock."""


class LoadResult(NamedTuple):
    status: Status
    detail: str | None = None
    sample: Timing | None = None
    late_imports: tuple[str, ...] = ()


def main(job: LoadRequest, parent: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    warnings.simplefilter("ignore")
    with suppress(OSError):
        # If memory runs out, Linux should kill the loader and not the user's other work.
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        _run(job, parent)
    except MemoryError:
        parent.send(LoadResult("no memory", "it ran out of memory"))
    except Exception as error:
        first_line = str(error).partition("\n")[0][:500]
        parent.send(LoadResult("failed", f"{type(error).__name__}: {first_line}"))


def _run(job: LoadRequest, parent: Connection) -> None:
    loader = job.loader
    for module in loader.imports:
        import_module(module)
    for module in job.imports:
        with suppress(ImportError):  # not all that sys.modules lists can be imported by name
            import_module(module)
    given = loader.prepare(job.subject)
    imported = set(sys.modules)

    started = time.perf_counter()
    result = loader.run(given)
    sample = Timing(time.perf_counter() - started, peak_bytes())

    late = tuple(module for module in list(sys.modules) if module not in imported)
    difference = loader.check(result, job.subject) if job.check else None
    parent.send(LoadResult("differs" if difference else "ok", difference, sample, late))
    os._exit(0)  # freeing millions of floats one by one takes seconds


def peak_bytes() -> int | None:
    # ru_maxrss would not do: it starts at the parent's peak.
    if sys.platform != "linux":
        return None
    found = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
    return int(found[1]) * 1024 if found else None
