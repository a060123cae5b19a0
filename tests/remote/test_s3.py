import pytest
import s3fs

import vecconv
from tests.support import KEYS, VALUES, assert_table, random_table, refusal
from vecconv.streams import outputs


def names(bucket):
    found = s3fs.S3FileSystem(use_listings_cache=False).find(bucket)
    return [name.partition("/")[2] for name in found]


@pytest.mark.parametrize("name", ["t.vec.gz", "t.npy", "t.vecl", "t.parquet", "t.h5"])
def test_there_and_back(bucket, name):
    keys, vectors = random_table(2000, 100)
    assert vecconv.save(f"{bucket}/a/{name}", vectors, keys, verify=True).verified
    assert_table(vecconv.load(f"{bucket}/a/{name}"), keys, vectors)
    assert_table(vecconv.open(f"{bucket}/a/{name}"), keys, vectors)


def test_output_is_whole_or_absent_and_replaced_only_by_force(bucket, file):
    assert "line 3" in refusal(vecconv.convert, file("2 2\na 1 2\nb 1\n"), f"{bucket}/t.npy")
    assert names(bucket) == []
    vecconv.save(f"{bucket}/t.npy", VALUES, KEYS)
    assert "--force" in refusal(vecconv.save, f"{bucket}/t.npy", VALUES)
    assert "an input too" in refusal(
        vecconv.convert, f"{bucket}/t.npy", f"{bucket}/t.npy", overwrite=True
    )
    vecconv.save(f"{bucket}/t.npy", VALUES, overwrite=True)
    assert names(bucket) == ["t.npy"]


def test_a_pair_torn_between_its_uploads_is_refused(bucket, monkeypatch):
    vecconv.save(f"{bucket}/t.npy", VALUES, KEYS)
    upload = outputs.upload

    def all_but_the_data(file, url):
        if url.endswith(".npy"):
            raise KeyboardInterrupt
        upload(file, url)

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "upload", all_but_the_data)
        with pytest.raises(KeyboardInterrupt):
            vecconv.save(f"{bucket}/t.npy", VALUES[::-1], KEYS[::-1], overwrite=True)
    assert "interrupted" in refusal(vecconv.load, f"{bucket}/t.npy")


def test_shards_from_bucket_to_bucket(bucket):
    keys, vectors = random_table(25, 4)
    vecconv.save(f"{bucket}/in/", vectors, keys, format="npy", shard_rows=10)
    assert_table(vecconv.load(f"{bucket}/in"), keys, vectors)
    assert_table(vecconv.load(f"{bucket}/in/part-*.npy"), keys, vectors)
    arguments = f"{bucket}/in", f"{bucket}/out/"
    assert vecconv.convert(*arguments, suffix=".vec.gz", workers=2).rows == 25
    assert_table(vecconv.load(f"{bucket}/out/"), keys, vectors)
    vecconv.save(f"{bucket}/in/part-00001.npy", -vectors[10:20], keys[10:20], overwrite=True)
    assert vecconv.convert(*arguments, suffix=".vec.gz", workers=1, resume=True).resumed == 2


def test_what_is_not_there(bucket):
    assert "no such file" in refusal(vecconv.load, f"{bucket}/absent.vec")
    assert "cannot write" in refusal(vecconv.save, f"{bucket}-absent/t.vec", VALUES, KEYS)
    message = refusal(vecconv.load, bucket.replace("//", "//alice:hunter2@") + "/t.vec")
    assert "hunter2" not in message


def test_objects_that_stand_for_folders_are_not_shards(bucket):
    vecconv.save(f"{bucket}/in/", VALUES, KEYS, format="npy", shard_rows=2)
    for key in ("in/", "in/more_$folder$"):
        s3fs.S3FileSystem().call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key=key)
    for inputs in ("in", "in/*", "in/**"):
        assert_table(vecconv.load(f"{bucket}/{inputs}"))
