"""What a format or a store in another package imports. See docs/contributing.md."""

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Attachments, Database, Store, Transaction

__all__ = [
    "Attachments",
    "Batch",
    "Database",
    "Fit",
    "Format",
    "KeyRule",
    "ReadOptions",
    "Reading",
    "Schema",
    "Sink",
    "Source",
    "Store",
    "Transaction",
    "WriteOptions",
]
