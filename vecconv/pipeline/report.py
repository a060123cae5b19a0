"""What `convert` or `save` wrote."""

from dataclasses import dataclass

from vecconv.steps.select import Coverage


@dataclass(frozen=True)
class Report:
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
    appended: int | None = None
    """By how many rows an existing store grew."""
    largest_error: float | None = None
    """Of the rounding that was asked for."""
    coverage: Coverage | None = None
    shards: tuple[str, ...] = ()
    """The files, in order, if the output is in shards."""
    resumed: int = 0
    """How many of them were already finished."""
