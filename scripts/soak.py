"""Writers, readers and kills at once on single files, pairs, parts and appends.

    python scripts/soak.py [--seconds N] [SCENE...]

Every read must be one whole version or a refusal. The exit status is 1 if any is neither.
"""

import argparse
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import vecconv

ROWS, DIM, WRITERS, READERS = 60, 16, 2, 2


@dataclass(frozen=True)
class Scene:
    target: str
    source: str
    options: dict[str, Any] = field(default_factory=dict)


SCENES = {
    "file": Scene("a.vecl", "a.vecl", {"overwrite": True}),
    "pair": Scene("a.npy", "a.npy", {"overwrite": True}),
    "parts": Scene("a.npy", "", {"overwrite": True, "shard_rows": 20}),
    "append": Scene("a.vecl", "a.vecl", {"append": True}),
}


def write(folder: Path, scene: Scene) -> None:
    """A version is a number in each of its keys and values. Some have more rows than others."""
    version = random.randrange(1 << 20)
    rows = rows_of(version)
    keys = [f"{version}-{row}" for row in range(rows)]
    vecconv.save(folder / scene.target, np.full((rows, DIM), version, "f4"), keys, **scene.options)


def rows_of(version: int) -> int:
    return ROWS + 20 * (version % 4 == 0)


def outcome(folder: Path, scene: Scene) -> str:
    try:
        table = vecconv.load(folder / scene.source)
    except vecconv.VecconvError:
        return "refused"
    keys, versions = list(table.keys or ()), 0
    values = table.vectors
    while len(values):
        rows, versions = rows_of(version := int(values[0, 0])), versions + 1
        if keys[:rows] != [f"{version}-{row}" for row in range(rows)]:
            return "mixed"
        if (values[:rows] != version).any():
            return "mixed"
        keys, values = keys[rows:], values[rows:]
    return "whole" if versions == 1 or (versions and "append" in scene.options) else "mixed"


def keep_writing(folder: Path, scene: Scene) -> None:
    random.seed()
    with suppress(KeyboardInterrupt):
        while True:
            write(folder, scene)
            time.sleep(random.uniform(0, 0.05))


def keep_reading(folder: Path, scene: Scene, until: float, results: Any) -> None:
    counts: Counter[str] = Counter()
    try:
        while time.monotonic() < until:
            counts[outcome(folder, scene)] += 1
    except Exception as error:
        counts[f"crashed ({error!r})"] += 1
    results.put(counts)


def soak(scene: Scene, seconds: float) -> Counter[str]:
    processes, counts = multiprocessing.get_context("fork"), Counter[str]()

    def started(*arguments: Any) -> Any:
        process = processes.Process(target=arguments[0], args=arguments[1:], daemon=True)
        process.start()
        return process

    with tempfile.TemporaryDirectory() as scratch:
        write(folder := Path(scratch), scene)
        until, results = time.monotonic() + seconds, processes.Queue()
        for _ in range(READERS):
            started(keep_reading, folder, scene, until, results)
        writers = [started(keep_writing, folder, scene) for _ in range(WRITERS)]
        while time.monotonic() < until:
            time.sleep(random.uniform(0.05, 0.3))
            victim = writers.pop(0)
            if not victim.is_alive():
                counts["writer failed"] += 1
            else:
                os.kill(victim.pid, random.choice([signal.SIGKILL, signal.SIGINT]))
            victim.join(2)
            victim.kill()  # Python passes over an interrupt that comes during a finaliser
            counts["kills"] += 1
            writers.append(started(keep_writing, folder, scene))
        for _ in range(READERS):
            counts += results.get()
        for writer in writers:
            writer.kill()
            writer.join()
        # Whatever the kills left, the next write must mend it.
        write(folder, scene)
        counts["not mended"] += outcome(folder, scene) != "whole"
    return +counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", metavar="SCENE", nargs="*", default=list(SCENES))
    parser.add_argument("--seconds", type=float, default=60, help="for each scene")
    given, failed = parser.parse_args(), False
    warnings.simplefilter("ignore", vecconv.VecconvWarning)
    for name in given.scenes:
        counts = soak(SCENES[name], given.seconds)
        print(
            f"{name}: " + ", ".join(f"{count:,} {what}" for what, count in sorted(counts.items()))
        )
        failed |= not counts["whole"] or bool(counts.keys() - {"whole", "refused", "kills"})
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
