"""What Spark and Hadoop leave in a folder besides rows."""

from vecconv.core.errors import VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.reading.inputs import Shard
from vecconv.streams.inputs import open_source, seekable
from vecconv.streams.storage import exists

_SCHEMA_ONLY_BYTES = 1 << 20


def check_spark_folder(folder: Location, names: list[str], notes: Notes) -> None:
    if "_delta_log" in names:
        raise VecconvError(
            f"{folder.name}: a Delta table keeps replaced and deleted rows in its files; "
            "export it as plain Parquet, or choose files with a glob"
        )
    if "_temporary" in names and "_SUCCESS" not in names:
        notes.about(folder.name).warn("has _temporary and no _SUCCESS; did its job finish?")


def is_empty_partition(shard: Shard) -> bool:
    """Only `_SUCCESS` tells a file of no bytes from a failed copy."""
    name = shard.location.filename
    if shard.size == 0:
        return name.startswith("part-") and exists(shard.location.folder.child("_SUCCESS"))
    # Spark writes its first partition even without rows, and the vectors then have no width.
    first = name.startswith("part-00000") and name.endswith(".parquet")
    return first and (shard.size or 0) < _SCHEMA_ONLY_BYTES and _has_no_rows(shard)


def _has_no_rows(shard: Shard) -> bool:
    parquet = import_extra("pyarrow.parquet", "parquet", "Parquet")
    with open_source(shard.location) as stream, seekable(stream) as source:
        try:
            return bool(parquet.read_metadata(source.open()).num_rows == 0)
        except (OSError, ValueError):
            return False  # reading it will say why
