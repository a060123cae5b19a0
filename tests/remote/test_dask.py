import os
import signal
import subprocess
import time

import pytest
from distributed import Client, LocalCluster

import vecconv
from tests.support import VECCONV, assert_table, random_table, refusal


@pytest.fixture
def cluster(tmp_path):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
        yield cluster


def test_a_worker_is_killed_in_the_middle_of_a_shard(cluster, tmp_path):
    keys, vectors = random_table(16_000, 64)
    vecconv.save(f"{tmp_path}/in/", vectors, keys, format="npy", shard_rows=1000)
    with Client(cluster, set_as_default=False) as client:
        pids = client.run(os.getpid)
        arguments = "convert", "in", "out/", "--suffix", ".vec.xz", "--scheduler"
        run = subprocess.Popen([*VECCONV, *arguments, cluster.scheduler_address], cwd=tmp_path)
        busy = []
        while run.poll() is None and not (busy and list(tmp_path.glob("out/*.xz"))):
            time.sleep(0.01)
            busy = [worker for worker, tasks in client.processing().items() if tasks]
        os.kill(pids[busy[0]], signal.SIGKILL)
        assert len(list(tmp_path.glob("out/*.xz"))) < 16
        assert run.wait() == 0
    assert_table(vecconv.load(tmp_path / "out"), keys, vectors)


def test_workers_use_the_store_themselves_and_failures_are_listed(bucket, cluster, file):
    import s3fs

    keys, vectors = random_table(30, 4)
    vecconv.save(f"{bucket}/in/", vectors, keys, suffix=".vec", shard_rows=10)
    store, second = s3fs.S3FileSystem(), f"{bucket}/in/part-00001.vec"
    whole = store.cat(second)
    store.pipe(second, whole[:100])
    arguments = f"{bucket}/in/", f"{bucket}/out/"
    options = {"target_format": "parquet", "scheduler": cluster.scheduler_address}
    message = refusal(vecconv.convert, *arguments, **options)
    assert message.startswith("1 of 3 shards failed")
    assert second in message
    store.pipe(second, whole)
    assert vecconv.convert(*arguments, **options, resume=True).resumed == 2
    assert_table(vecconv.load(f"{bucket}/out"), keys, vectors)
