"""What Spark and Hadoop leave in a folder besides rows."""

import os
import re

from vecconv.core.errors import VecconvError
from vecconv.core.extras import import_extra
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.reading.inputs import Shard
from vecconv.streams.inputs import open_source, seekable
from vecconv.streams.storage import exists

_SCHEMA_ONLY_BYTES = 1 << 20
# Hive and Athena give their parts no suffix.
_MAY_BE_PARQUET = re.compile(r".*\.(parquet|parq|pq)(\..*)?|[^.]*", re.IGNORECASE)


def check_spark_folder(
    folder: Location, names: list[str], ignore_count: bool, notes: Notes
) -> None:
    if "_delta_log" in names:
        raise VecconvError(
            f"{folder.name}: a Delta table keeps replaced and deleted rows in its files; "
            "export it as plain Parquet, or choose files with a glob"
        )
    if "_temporary" in names and "_SUCCESS" not in names:
        problem = "has _temporary and no _SUCCESS, so its job has not finished"
        notes.about(folder.name).incomplete(problem, ignore_count)


def is_empty_partition(shard: Shard) -> bool:
    """Only `_SUCCESS` tells a file of no bytes from a failed copy."""
    name = shard.location.filename
    if shard.size == 0:
        return name.startswith("part-") and exists(shard.location.folder.child("_SUCCESS"))
    # Without rows the vectors have no width, and the columns may have no types.
    is_small = (shard.size or 0) < _SCHEMA_ONLY_BYTES
    return is_small and _MAY_BE_PARQUET.fullmatch(name) is not None and _has_no_rows(shard)


def _has_no_rows(shard: Shard) -> bool:
    try:
        if not shard.location.is_remote:  # the same test as below, for a tenth of the cost
            with open(os.path.expanduser(shard.location.text), "rb", buffering=0) as file:
                size, end = file.seek(-8, os.SEEK_END) + 8, file.read(8)
            if end[4:] == b"PAR1" and _has_room_for_rows(size, end):
                return False
        with open_source(shard.location) as stream:
            if stream.peek(4) != b"PAR1":
                return False
            parquet = import_extra("pyarrow.parquet", "parquet", "Parquet")
            with seekable(stream) as source:
                size = source.size or 0
                if _has_room_for_rows(size, source.read(max(0, size - 8), 4)):
                    return False
                footer = parquet.read_metadata(source.open())
        groups = map(footer.row_group, range(footer.num_row_groups))
        return footer.num_rows == 0 and not any(group.num_rows for group in groups)
    except (VecconvError, OSError, ValueError):
        return False  # reading it will say why


def _has_room_for_rows(size: int, end: bytes) -> bool:
    """Without rows, there is little but the footer."""
    return size > 4 * int.from_bytes(end[:4], "little") + 1024
