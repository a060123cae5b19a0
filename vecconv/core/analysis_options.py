"""The options of the commands that ask questions of tables."""

from dataclasses import dataclass

from vecconv.core.errors import UsageError
from vecconv.core.options import Options, option


@dataclass(frozen=True)
class DiffOptions(Options):
    tolerance: float = option(0.0, "Values this close count as equal.", metavar="X")
    recall: int | None = option(
        None, "Also give the share of K nearest neighbours kept.", metavar="K", lowest=1
    )
    queries: int = option(2000, "How many rows --recall tries.", metavar="N", lowest=1)
    seed: int = option(0, "Seed for choosing them.", metavar="N", lowest=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (hasattr(self.tolerance, "__float__") and self.tolerance >= 0):
            raise UsageError("--tolerance must be a number from 0 up")
        for name in ("queries", "seed") if self.recall is None else ():
            if getattr(self, name) != getattr(DiffOptions, name):
                raise UsageError(f"{self.flag(name)} applies to --recall, which is not given")
