import pyarrow as pa
import pytest

import vecconv
from tests.columns import table_with
from tests.support import KEYS, VALUES, any_warnings, refusal
from vecconv.formats.vecl import reading
from vecconv.streams import outputs


@pytest.mark.parametrize("verify", [False, True])
def test_a_verified_output_and_its_keys_are_synced(tmp_path, monkeypatch, verify):
    monkeypatch.setattr(outputs, "sync", (synced := []).append)
    vecconv.save(tmp_path / "a.npy", VALUES, KEYS, verify=verify)
    assert bool(synced[1:]) == verify


def test_metadata_is_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_read_metadata", lambda *_: {"model": "other"})
    message = refusal(vecconv.save, tmp_path / "a.vecl", VALUES, meta={"model": "m"}, verify=True)
    assert "differs in its metadata 'model'" in message


def test_the_summary_names_what_was_not_covered(tmp_path, cli):
    table, path = table_with(n=pa.array([1, 2, 3], pa.int8())), tmp_path / "a.parquet"
    assert vecconv.save(path, table, meta={"a": "b"}, verify=True).not_verified == ()
    flags = "--verify", "--pca", 1, "--map-out", tmp_path / "map"
    summary = cli("convert", path, tmp_path / "b.vecl", *flags)[2]
    assert "; verified; not verified: the files that steps wrote" in summary
    with any_warnings():
        vecconv.save(db := tmp_path / "a.sqlite", table.slice(0, 1), metric="l2")
        report = vecconv.save(db, table.slice(1), append=True, verify=True)
    assert "the rows that were there before" in report.not_verified
