"""What a format in another package imports. See docs/adding-a-format.md."""

from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source

__all__ = [
    "Batch",
    "Fit",
    "Format",
    "KeyRule",
    "ReadOptions",
    "Reading",
    "Schema",
    "Sink",
    "Source",
    "WriteOptions",
]
