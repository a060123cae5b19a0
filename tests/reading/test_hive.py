import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.columns import table_with

PARTITIONS = {"lang": ["de/ch", "en", None], "year": [2024, 2025, 2024]}


@pytest.fixture
def folder(tmp_path):
    pq.write_to_dataset(table_with(**PARTITIONS), tmp_path / "run=1", list(PARTITIONS))
    return tmp_path / "run=1"


def by_key(table):
    return {
        name: [column[table.keys.index(k)] for k in ("oak", "élm", "山")]
        for name, column in table.columns.items()
    }


def test_the_folders_below_the_one_given_are_columns(folder):
    for inputs in (folder, folder / "**/*.parquet", sorted(folder.rglob("*.parquet"))):
        assert by_key(vecconv.load(inputs)) == PARTITIONS
    assert by_key(vecconv.load(folder, keep="year")) == {"year": PARTITIONS["year"]}
    assert vecconv.load(folder / "lang=en").columns == {"year": [2025]}


def test_they_reach_one_output_and_stay_folders_shard_by_shard(folder, tmp_path):
    vecconv.convert(folder, tmp_path / "all.parquet")
    assert pq.read_schema(tmp_path / "all.parquet").types[2:] == [pa.string(), pa.int64()]
    vecconv.convert(folder, f"{tmp_path}/out/", target_format="records", workers=1)
    assert vecconv.diff(folder, tmp_path / "out", columns=True).equal
