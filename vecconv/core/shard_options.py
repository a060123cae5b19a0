"""The options of a conversion shard by shard."""

from dataclasses import dataclass

from vecconv.core.errors import UsageError
from vecconv.core.options import Options, option


@dataclass(frozen=True)
class ShardOptions(Options):
    workers: int | None = option(
        None, "For OUT/: local processes (default: one a core).", metavar="N", lowest=1
    )
    scheduler: str | None = option(
        None, "For OUT/: run on this Dask cluster instead.", metavar="ADDRESS"
    )
    resume: bool = option(
        False, "For OUT/: skip the finished shards. For --shard-rows: finish a killed run."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers and self.scheduler:
            raise UsageError("--workers counts local processes; a Dask cluster has its own")
