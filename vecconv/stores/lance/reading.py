"""The rows of a Lance table."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.stores.support.arrow_pages import ArrowPages, read_pages
from vecconv.stores.support.description import StoredDescription

TAG = b"vecconv"
"""In the schema's metadata."""
# Lance would otherwise read gigabytes ahead.
READ_AHEAD = {"batch_readahead": 2, "fragment_readahead": 1, "io_buffer_size": 32 << 20}
# LanceDB's own, which name a function of the very columns that it was set up for.
_OTHERS_METADATA = (b"embedding_functions", b"lance:", b"lancedb:")


def description_of(fields: Any) -> StoredDescription:
    return StoredDescription.parse((fields.metadata or {}).get(TAG))


def without_tags(fields: Any) -> Any:
    entries = ((k, v) for k, v in (fields.metadata or {}).items() if k != TAG)
    return fields.with_metadata({k: v for k, v in entries if not k.startswith(_OTHERS_METADATA)})


def read_dataset(dataset: Any, source: Source, options: ReadOptions) -> Reading:
    def pages(names: list[str], rows: int) -> Generator[Any, None, None]:
        yield from dataset.to_batches(columns=names, batch_size=rows, **READ_AHEAD)

    def head(names: list[str], rows: int) -> Any:
        return dataset.to_table(columns=names, limit=rows)

    def among(key: str, listed: str, names: list[str], rows: int) -> Generator[Any, None, None]:
        where = f"`{key}` IN {listed}" if key.isidentifier() else None
        yield from dataset.to_batches(columns=names, filter=where, batch_size=rows, **READ_AHEAD)

    fields, rows = dataset.schema, dataset.count_rows()
    table = ArrowPages(
        without_tags(fields), pages, rows, description_of(fields), head=head, among=among
    )
    reading = read_pages(table, source, options)
    if source.is_narrowed:
        return reading
    metric = _indexed_metric(dataset, reading.schema.vector_name) or reading.schema.metric
    return replace(reading, schema=replace(reading.schema, metric=metric))


def _indexed_metric(dataset: Any, vector: str | None) -> str | None:
    indexes = (index for index in dataset.describe_indices() if index.field_names == [vector])
    metrics = (str(index.details.get("metric_type")).lower() for index in indexes)
    return next(
        (metric for metric in metrics if metric in ("cosine", "dot", "l2", "hamming")), None
    )
