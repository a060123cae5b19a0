"""What `convert` or `save` wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from vecconv.core.printing import Printed

SIDE_FILES = {"keys_file": ".keys.txt", "columns_file": ".columns.jsonl", "meta_file": ".meta.json"}
"""What each adds to the name of the file that it goes with."""


@dataclass(frozen=True)
class Coverage:
    wanted: int
    found: int
    by_fallback: int
    """How many of those found were found only in lower case."""
    missing: tuple[str, ...]
    by_subwords: int = 0
    """How many of those found were composed."""


class ChangeCounts(NamedTuple):
    added: int
    changed: int = 0
    deleted: int = 0


@dataclass(frozen=True, repr=False)
class Report(Printed, by="core.report_text"):
    target: str
    target_format: str
    rows: int
    dim: int
    dtype: str
    size: int | None
    """Bytes written; None for a stream."""
    keys_file: str | None
    warnings: tuple[str, ...]
    advice: str | None = None
    source_format: str | None = None
    seconds: float = 0.0
    verified: bool = False
    not_verified: tuple[str, ...] = ()
    """What `verified` does not cover."""
    appended: int | None = None
    """By how many rows an existing store grew."""
    largest_error: float | None = None
    """Of the rounding that was asked for."""
    coverage: Coverage | None = None
    shards: tuple[str, ...] = ()
    """The files, in order, if the output is in shards."""
    resumed: int = 0
    """How many of them were already finished."""
    columns: tuple[str, ...] = ()
    """Those written beside the keys and the vectors."""
    renamed: dict[str, str] = field(default_factory=dict, hash=False)
    """The source's names for its keys and vectors, and the other names that they were given."""
    keys_from: str | None = None
    vectors_from: str | None = None
    """The source's fields, or its key file, that gave them. None where nothing has a name."""
    text_from: str | None = None
    scale: float | None = None
    """What int8 values are to be multiplied by, where the whole table has one."""
    kept_variance: float | None = None
    """The share that `pca` kept."""
    bits: int | None = None
    """How many bits each row packs, if it does."""
    collection: str | None = None
    """The one that was written, in a database."""
    metric: str | None = None
    """What the output is searched by, if that is stated or had to be fixed."""
    columns_file: str | None = None
    meta_file: str | None = None
    """As `keys_file`: the side files that were written."""
    remarks: tuple[str, ...] = ()
    """What else the run did, such as rows that it was asked to drop, or columns that it encoded."""
    framework: str | None = None
    """The one whose layout was written."""
    open_with: str | None = None
    """Lines of Python that open the result as `store`, with the application's `embeddings`."""
    collections: dict[str, "Report"] = field(default_factory=dict, hash=False)
    """Of a glob: each one's, by its name in the source. `rows` and `size` are then their sums."""
    added: int | None = None
    changed: int | None = None
    deleted: int | None = None
    """These three count rows under `sync`, and under `append` with `duplicates` first or update."""
    embedded: int | None = None
    """How many texts were sent to the model."""


def summed(parts: Sequence[Report], target: str, pattern: str) -> Report:
    """One report for all the shards of an output. `pattern` matches their names."""
    side_files: dict[str, Any] = {
        name: pattern + ending if any(getattr(part, name) for part in parts) else None
        for name, ending in SIDE_FILES.items()
    }
    errors = [part.largest_error for part in parts if part.largest_error is not None]
    counts: dict[str, Any] = {
        name: sum(getattr(part, name) or 0 for part in parts)
        for name in (*ChangeCounts._fields, "embedded")
        if getattr(parts[0], name) is not None
    }
    return replace(
        parts[0],
        **counts,
        target=target,
        rows=sum(part.rows for part in parts),
        size=sum(part.size or 0 for part in parts),
        **side_files,
        largest_error=max(errors, default=None),
        shards=tuple(part.target for part in parts),
        not_verified=tuple(dict.fromkeys(item for part in parts for item in part.not_verified)),
        resumed=sum(part.resumed for part in parts),
        columns=tuple(dict.fromkeys(name for part in parts for name in part.columns)),
    )
