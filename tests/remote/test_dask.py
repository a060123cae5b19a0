import os
import signal

from distributed import Client

import vecconv
from tests.support import assert_table, command, random_table, refusal


def test_a_worker_is_killed_in_the_middle_of_a_shard(cluster, tmp_path):
    def die_before_publishing_a_shard(witness):
        from vecconv.streams.outputs import FileOutput

        publish = FileOutput.commit

        def publish_or_die(output):
            if output.name.endswith(".npy"):  # its key file is in place by now
                witness.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            publish(output)

        FileOutput.commit = publish_or_die

    keys, vectors = random_table(1600, 16)
    vecconv.save(f"{tmp_path}/in/", vectors, keys, suffix=".vec.gz", shard_rows=100)
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        victim = min(client.nthreads())
        client.run(die_before_publishing_a_shard, tmp_path / "died", workers=[victim])
    arguments = "convert", "in", "out/", "--to", "npy", "--scheduler", cluster.scheduler_address
    ended = command(*arguments, cwd=tmp_path)
    assert ended.returncode == 0, ended.stderr
    assert (tmp_path / "died").exists()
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
