"""Hive's partitions: a folder named `lang=en` gives the rows in it a column."""

import os
import re
from dataclasses import replace
from urllib.parse import unquote

from vecconv.core.batch import KEY_NAME, VECTOR_NAME
from vecconv.core.reading import Reading
from vecconv.reading.inputs import Shard

_PARTITION = re.compile(r"([^=]+)=(.*)")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(files: list[Shard]) -> list[Shard]:
    """The shards, each with what its folders say below the one that was given or that all share."""
    paths = [shard.location.slashed.split("/")[:-1] for shard in files]
    shared = len(os.path.commonprefix(paths))  # noqa: RUF071  (of lists, not of text)
    texts = []
    for shard, folders in zip(files, paths, strict=True):
        below = folders[min(shared, len(folders) - shard.relative.count("/")) :]
        pairs = filter(None, map(_PARTITION.fullmatch, below))
        texts.append({unquote(p[1]): None if p[2] == _NULL else unquote(p[2]) for p in pairs})
    not_integers = {
        name
        for partition in texts
        for name, text in partition.items()
        if text is not None and not _INTEGER.fullmatch(text)
    }
    return [
        replace(
            shard,
            partition={n: t if t is None or n in not_integers else int(t) for n, t in own.items()},
        )
        for shard, own in zip(files, texts, strict=True)
    ]


def with_partition_columns(reading: Reading, shard: Shard) -> Reading:
    """The reading with those columns, unless the file has them itself."""
    schema = reading.schema
    taken = {schema.key_name, schema.vector_name, VECTOR_NAME, schema.has_keys and KEY_NAME}
    added = {
        f"folder.{name}" if name in taken else name: value
        for name, value in shard.partition.items()
        if name not in schema.columns
    }
    if not added:
        return reading
    batches = (
        replace(b, columns={**{name: [v] * len(b) for name, v in added.items()}, **b.columns})
        for b in reading.batches
    )
    return reading.with_batches(batches, columns=(*schema.columns, *added))
