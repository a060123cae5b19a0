"""Kills, full disks, lost replies and two writers, for each store.

    python scripts/soak_stores.py [--rounds N] [--seconds N] [--seed N] [--disk FOLDER] [STORE...]

After each round the store's own client must find the rows that the writers' last words allow, and
the other collection as it was. The exit status is 1 if it does not.
"""

import argparse
import multiprocessing
import os
import pkgutil
import random
import resource
import shutil
import signal
import socketserver
import sys
import tempfile
import time
import urllib.request
import warnings
from collections import Counter
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, cycle, permutations
from pathlib import Path

import numpy as np
import pytest

import vecconv

sys.path.append(str(Path(__file__).parents[1]))

from tests.stores.clients import CLIENTS, PostgresClient
from tests.stores.document_clients import DOCUMENT_CLIENTS
from tests.stores.qdrant_mock import Loopback
from tests.stores.test_postgres_safety import cutting_proxy

STORES = {k.__name__.removesuffix("Client").lower(): k for k in (*CLIENTS, *DOCUMENT_CLIENTS)}
DIM, HANG_SECONDS, LARGEST_DISK = 16, 90, 256 << 20
PROCESSES = multiprocessing.get_context("forkserver")  # the clients' threads survive no fork


@dataclass(frozen=True)
class Write:
    collection: str
    appends: bool
    keys: range
    version: int

    def rows(self):
        """Each key's text and vector. No two versions have a row alike."""
        vectors = np.random.default_rng(self.version).random((len(self.keys), DIM), "f4")
        pairs = zip(self.keys, vectors, strict=True)
        return {f"k{key}": (f"v{self.version}", vector.tobytes()) for key, vector in pairs}

    def run(self, location, store, **options):
        rows = self.rows()
        texts, vectors = zip(*rows.values(), strict=True)
        options |= {"append" if self.appends else "overwrite": True, "format": store}
        options |= {"collection_name": self.collection, "verify": self.version % 2 == 0}
        vectors = np.frombuffer(b"".join(vectors), "f4").reshape(-1, DIM)
        vecconv.save(location, vectors, list(rows), columns={"text": list(texts)}, **options)


def write_and_tell(write, location, store, largest_file, pipe):
    warnings.simplefilter("ignore")
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    said = "the rows were written"
    pipe.send("ready")
    pipe.recv()
    try:
        pipe.send("begun")
        write.run(location, store)
    except (vecconv.VecconvError, KeyboardInterrupt) as error:
        said = " ".join([repr(error), *getattr(error, "__notes__", ())])
    except Exception as error:
        said = f"crashed: {error!r}"
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe.send(said)


class Writer:
    """A process that waits for `begin`, so that two can set out together."""

    def __init__(self, write, location, store, largest_file=None):
        self.write, (self._pipe, theirs) = write, PROCESSES.Pipe()
        given = write, location, store, largest_file, theirs
        self._process = PROCESSES.Process(target=write_and_tell, args=given)
        self._process.start()
        theirs.close()
        self._pipe.recv()

    def begin(self):
        self._pipe.send("begin")
        self._pipe.recv()
        return self

    def signal_after(self, seconds, number):
        if not self._pipe.poll(seconds):
            os.kill(self._process.pid, number)

    def finish(self):
        try:
            self.said = self._pipe.recv() if self._pipe.poll(HANG_SECONDS) else "hung"
        except EOFError:
            self._process.join()
            is_ours = self._process.exitcode in (-signal.SIGKILL, -signal.SIGINT, 1)
            self.said = "it is unknown" if is_ours else f"crashed: {self._process.exitcode}"
        self._process.kill()
        self._process.join()
        self.is_unsure = "it is unknown" in self.said
        self.has_written = not self.is_unsure and "the rows were written" in self.said
        return self


def allowed(old, writers):
    """What the writers leave if they take turns, in any order, and have told the truth."""
    for some in (s for size in range(len(writers) + 1) for s in permutations(writers, size)):
        if all(writer.is_unsure or writer.has_written == (writer in some) for writer in writers):
            rows = old
            for write in (writer.write for writer in some):
                kept, new = rows if write.appends else {}, write.rows()
                if kept.keys() & new.keys():
                    break
                rows = kept | new
            else:
                yield rows


class Soak:
    """Two collections, each the other's neighbour: one of ours, and one that the client made."""

    def __init__(self, db, rows, seed, disk):
        self.db, self.location, self.rows, self.disk = db, db.location, rows, disk
        self.random, self.versions = random.Random(seed), count(1)
        self.faults = [self.kill, self.two_writers, self.full_disk, self.kill, self.interrupt]
        self.proxy, self.requests, self.lost, self.usual = None, 0, None, {}
        if isinstance(db.location, str):
            self.faults.insert(3, self.lost_reply)
        if hasattr(db, "forward"):
            self.proxy = Loopback(self.relay)
            self.location = db.location.replace(f":{db.port}", f":{self.proxy.port}")
        db.create("theirs", ["first"], np.ones((1, DIM), "f4"), ["text"])
        db.attach("theirs")
        self.held = {}
        self.refill("theirs")
        self.refill("ours", metric=db.exact_metric or "l2")

    def relay(self, *request):
        self.requests += 1
        reply = self.db.forward(*request)
        return None if self.requests == self.lost else reply

    def refill(self, collection, **options):
        write = self.new_write(collection, appends=False)
        write.run(self.db.location, self.db.name, **options)
        self.held[collection] = write.rows()

    def new_write(self, collection, appends):
        version, size = next(self.versions), self.rows + self.random.randrange(self.rows // 4)
        first = 2 * self.rows * version if appends else self.random.randrange(self.rows // 2)
        return Write(collection, appends, range(first, first + size), version)

    def start(self, write, location=None, **limits):
        self.requests = 0
        return Writer(write, location or self.location, self.db.name, **limits).begin()

    def no_fault(self, write):
        writer, began = self.start(write), time.monotonic()
        writer.finish()
        self.usual[write.appends] = time.monotonic() - began, self.requests
        if not writer.has_written:
            writer.said = f"crashed: with no fault, {writer.said}"
        return [writer]

    def kill(self, write, number=signal.SIGKILL):
        seconds = self.usual[write.appends][0] * self.random.triangular(0, 1.1, 0.9)
        (writer := self.start(write)).signal_after(seconds, number)
        return [writer.finish()]

    def interrupt(self, write):
        return self.kill(write, signal.SIGINT)

    def two_writers(self, write):
        other = Write(write.collection, write.appends, write.keys, next(self.versions))
        writers = [Writer(its, self.location, self.db.name) for its in (write, other)]
        return [writer.finish() for writer in list(map(Writer.begin, writers))]

    def full_disk(self, write):
        """On a server, it is the disk for our temporary files."""
        room = int(self.rows * 2 ** self.random.uniform(4, 13))
        if not self.disk or isinstance(self.location, str):
            return [self.start(write, largest_file=room).finish()]
        with tempfile.TemporaryFile(dir=self.disk) as ballast:
            os.posix_fallocate(
                ballast.fileno(), 0, max(shutil.disk_usage(self.disk).free - room, 1)
            )
            return [self.start(write).finish()]

    def lost_reply(self, write):
        if not self.proxy:
            with cutting_proxy(self.db, *self.random.choices([True, False], k=2)) as address:
                return [self.start(write, address).finish()]
        self.lost = self.random.randint(1, self.usual[write.appends][1])
        try:
            return [self.start(write).finish()]
        finally:
            self.lost = None

    def settle(self):
        """A server may still be at work on a dead writer's request."""
        if self.proxy:  # which takes one request at a time
            with suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{self.proxy.port}/").close()
        elif isinstance(self.db, PostgresClient):
            self.db.run("LOCK ours, theirs")

    def found(self, collection):
        rows = self.db.rows(collection)
        found = {r["id"]: (r["text"], np.array(r["embedding"], "f4").tobytes()) for r in rows}
        assert len(found) == len(rows), "keys are doubled"
        return found

    def judge(self, writers):
        """What the client finds. Anything that was not promised is an AssertionError."""
        self.settle()
        write = writers[0].write
        name, old, new = write.collection, self.held[write.collection], write.rows()
        assert not any(w.said.startswith(("hung", "crashed")) for w in writers), "a writer broke"
        assert self.db.is_attached("theirs"), "what the client attached is lost"
        for other in self.held.keys() - {name}:
            assert self.found(other) == self.held[other], "the neighbour has changed"
        self.held[name] = found = self.found(name)
        may_be_partial = self.proxy and any(writer.is_unsure for writer in writers)
        is_marked = may_be_partial and self.is_marked(name)
        if is_marked:
            self.refill(name)
        if found in allowed(old, writers):
            return "old" if found == old else "new"
        assert may_be_partial, "the rows are neither the old nor the new, or not as was said"
        assert found.items() <= old.items() | new.items(), "a row is of neither version"
        assert old.items() <= found.items() if write.appends else is_marked, "rows are lost"
        return "partial"

    def is_marked(self, collection):
        try:
            vecconv.load(self.db.location, collection=collection)
        except vecconv.VecconvError as error:
            return "incomplete" in str(error)
        return False

    def run(self, rounds, seconds):
        """It stops at the first failure, which leaves nothing known to go on from."""
        counts, until, faults = Counter(), time.monotonic() + seconds, cycle(self.faults)
        for turn in range(-2, rounds):
            if turn > 0 and time.monotonic() > until:
                break
            name = self.random.choice(sorted(self.held))
            appends = self.random.random() < 0.5 and len(self.held[name]) < 3 * self.rows
            fault = self.no_fault if turn < 0 else next(faults)
            writers = fault(self.new_write(name, turn == -1 if turn < 0 else appends))
            try:
                outcome = self.judge(writers)
            except Exception as error:
                told = "".join(f"\n  {writer.write}: {writer.said}" for writer in writers)
                print(f"round {turn}, {fault.__name__}: {error!r}{told}")
                return counts + Counter(FAILED=1)
            counts.update([fault.__name__, f"found {outcome}"] * (turn >= 0))
        return counts


@contextmanager
def soak_of(kind, given):
    kind.skip_if_missing()
    with tempfile.TemporaryDirectory(dir=given.disk) as folder, closing(kind(Path(folder))) as db:
        warnings.simplefilter("ignore")
        soak = Soak(db, given.rows, given.seed, given.disk)
        try:
            yield soak
        finally:
            if soak.proxy:
                soak.proxy.close()


def preload(stores):
    """So that a kill finds a writer at work, and not at its imports."""
    modules = [module for name in stores for module in STORES[name].modules]
    modules += [found.name for found in pkgutil.walk_packages(vecconv.__path__, "vecconv.")]
    modules = [name for name in modules if not name.startswith(("vecconv.__", "vecconv.kernels"))]
    os.environ["PYTHONWARNINGS"] = "ignore"  # Lance's, of a fork before it has any thread
    PROCESSES.set_forkserver_preload(["pytest", "pandas", "pyarrow.dataset", *modules])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stores", metavar="STORE", nargs="*", default=list(STORES))
    parser.add_argument("--rounds", type=int, default=60, help="at most, for each store")
    parser.add_argument("--seconds", type=float, default=60, help="at most, for each store")
    parser.add_argument("--rows", type=int, default=1100, help="Chroma saves its index at 1,000")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", help="a small file system to fill; else a file's size is limited")
    given, failed = parser.parse_args(), False
    if given.disk and shutil.disk_usage(given.disk).total > LARGEST_DISK:
        parser.error(f"--disk gets filled, so it may have at most {LARGEST_DISK >> 20} MiB")
    socketserver.BaseServer.handle_error = lambda *_: None  # a killed writer hangs up
    preload(given.stores)
    for name in given.stores:
        try:
            with soak_of(STORES[name], given) as soak:
                counts = soak.run(given.rounds, given.seconds)
        except pytest.skip.Exception as reason:
            print(f"{name}: skipped, {reason}")
            continue
        print(
            f"{name}: " + ", ".join(f"{n} {what}" for what, n in sorted(counts.items())), flush=True
        )
        failed |= "FAILED" in counts
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
