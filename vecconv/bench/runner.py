"""Running the loaders of a file in turn, each run in a fresh process."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vecconv.bench import child
from vecconv.bench.child import LoadRequest, LoadResult
from vecconv.bench.loaders import Loader
from vecconv.bench.results import Cell, ResultRow
from vecconv.bench.subjects import Subject
from vecconv.core.errors import UsageError, os_errors

SLOW_SECONDS = 10

Progress = Callable[[Subject, Cell], None]
"""Called after each run."""


@dataclass(frozen=True)
class RunSettings:
    runs: int = 3
    cold: bool = False

    def __post_init__(self) -> None:
        if self.cold and not hasattr(os, "posix_fadvise"):
            raise UsageError("--cold needs posix_fadvise, which this system lacks")


def measure(
    subject: Subject,
    loaders: Iterable[Loader],
    settings: RunSettings,
    progress: Progress | None = None,
) -> ResultRow:
    cells = {loader.name: Cell(loader) for loader in loaders}
    imports: dict[str, tuple[str, ...]] = dict.fromkeys(cells, ())
    # Taking turns spreads a change in the machine's speed over all the loaders.
    for number in range(settings.runs):
        for name, cell in cells.items():
            if cell.status != "ok" or (number and cell.samples[0].seconds > SLOW_SECONDS):
                continue
            outcome = _run(LoadRequest(cell.loader, subject, number == 0, imports[name]), settings)
            if number == 0 and _imports_were_timed(outcome):
                imports[name] = outcome.late_imports
                outcome = _run(LoadRequest(cell.loader, subject, False, imports[name]), settings)
            _record(cell, outcome, subject)
            if progress:
                progress(subject, cell)
    _void_if_alone(list(cells.values()))
    return ResultRow(subject, cells)


def _imports_were_timed(outcome: LoadResult) -> bool:
    """Libraries import more on first use. Beside a slow run, that is too little to repeat it."""
    if outcome.status != "ok" or outcome.sample is None:
        return False
    return bool(outcome.late_imports) and outcome.sample.seconds <= SLOW_SECONDS


def _record(cell: Cell, outcome: LoadResult, subject: Subject) -> None:
    cell.status = outcome.status
    if outcome.sample:
        cell.samples.append(outcome.sample)
    if outcome.detail:
        # Results get published, and the folder's name is the user's own business.
        cell.detail = outcome.detail.replace(str(subject.path), subject.path.name)


def _void_if_alone(cells: list[Cell]) -> None:
    """vecconv is the yardstick, so where others dispute it and none agrees, it may be wrong."""
    verdicts = {cell.status for cell in cells if cell.loader.role != "vecconv"}
    if "differs" in verdicts and "ok" not in verdicts:
        for cell in cells:
            if cell.status == "ok":
                cell.status, cell.detail = "differs", "no other loader agrees with it"


def _run(job: LoadRequest, settings: RunSettings) -> LoadResult:
    for path in job.loader.files or [job.subject.path]:
        _set_cache(path, settings.cold)
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=child.main, args=(job, sender))
    process.start()
    sender.close()
    try:
        outcome: LoadResult = receiver.recv()
    except EOFError:
        process.join()
        status = process.exitcode or 0
        if status < 0:
            cause = ", which is how running out of memory ends" if status == -9 else ""
            return LoadResult("killed", f"it was ended by signal {-status}{cause}")
        return LoadResult("failed", f"it ended with status {status} and no result")
    finally:
        process.kill()
        process.join()
        receiver.close()
    return outcome


def _set_cache(path: Path, cold: bool) -> None:
    with os_errors(str(path), "read"), path.open("rb", buffering=0) as file:
        # Unwritten pages cannot be dropped, and writing them later would disturb a run.
        with suppress(OSError):  # a read-only file system has none, and may refuse
            os.fsync(file.fileno())
        if cold:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            return
        buffer = bytearray(1 << 20)
        while file.readinto(buffer):
            pass
