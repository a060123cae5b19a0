"""The options that reshape a table on its way, in the order in which they apply."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from vecconv.core.errors import UsageError
from vecconv.core.location import PathOrUrl
from vecconv.core.options import Options, ReadOptions, TextReadOptions, as_pairs, option

MAX_DECIMALS = 12
"""Up to here, a float32 times the power of ten is exact in float64, so it is rounded only once."""


@dataclass(frozen=True)
class StepOptions(Options):
    join: PathOrUrl | Any = option(
        None, "Add this table's columns: by key, or by position if rows have none.", metavar="FILE"
    )
    join_on: str | None = option(
        None, "The column that --join matches by, in either table or both.", metavar="NAME"
    )
    where: str | None = option(
        None, 'Keep the rows for which this is true, as in "meta.page < 3".', metavar="SQL"
    )
    rename: Mapping[str, str] | list[str] | None = option(
        None,
        "Rename a field; a dotted name is one inside an object. May be repeated.",
        metavar="OLD=NEW",
    )
    duplicates: str | None = option(
        None,
        "For a key that repeats; update puts its last row in the place of its first "
        "(default: keep, but --append refuses a key that is there).",
        choices=("keep", "first", "last", "update", "error"),
    )
    select: PathOrUrl | Iterable[str] | None = option(
        None, "Give exactly these keys, in this order: a line each.", metavar="FILE"
    )
    fallback: str | None = option(
        None, "For a selected key that is absent, try its lower case.", choices=("lower",)
    )
    missing: str = option(
        "error",
        "For a selected key that is absent.",
        choices=("error", "skip", "zero", "mean", "random"),
    )
    seed: int | None = option(0, "Seed for --sample and --missing random.", metavar="N", lowest=0)
    missing_out: PathOrUrl | None = option(None, "List the absent keys here.", metavar="FILE")
    pad: str | None = option(
        None, "The selected key that gets zeros; it is row 0 if ids start at 1.", metavar="KEY"
    )
    near_duplicates: float | None = option(
        None,
        "Drop each row this close to one that was kept. Time grows with the square of the rows.",
        metavar="COSINE",
    )
    duplicates_out: PathOrUrl | None = option(
        None, "List each near duplicate here, with the row that it matched.", metavar="FILE"
    )
    sample: int | None = option(
        None, "Keep N rows at random, in their order.", metavar="N", lowest=1
    )
    embed: PathOrUrl | None = option(
        None,
        "Give each row the vector of its text: by a Hugging Face name, a folder or openai:NAME.",
        metavar="MODEL",
    )
    prompt: str | None = option(
        None, "What --embed puts before each text (default: the model's own).", metavar="TEXT"
    )
    map: PathOrUrl | None = option(
        None, "Take each row to another space, by a map from 'vecconv fit'.", metavar="FILE"
    )
    pca: int | None = option(None, "Keep N principal components.", metavar="N", lowest=1)
    map_out: PathOrUrl | None = option(
        None, "Save what --pca does, so that --map can do the same to queries.", metavar="FILE"
    )
    dim: int | None = option(None, "Keep the first N values of each row.", metavar="N", lowest=1)
    normalize: bool = option(False, "Scale each row to length 1; zero rows stay zero.")
    decimals: int | None = option(None, "Round to N decimals.", metavar="N", lowest=0)
    binarize: bool = option(False, "Keep one bit of each value, its sign, packed in uint8.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "rename", as_pairs(self.rename, "--rename", "OLD=NEW") or None)
        if self.select is None:
            self._refuse_without("--select", "fallback", "missing", "missing_out", "pad")
        for name, needed in (
            ("join_on", "join"),
            ("prompt", "embed"),
            ("map_out", "pca"),
            ("duplicates_out", "near_duplicates"),
        ):
            if getattr(self, needed) is None:
                self._refuse_without(self.flag(needed), name)
        if self.seed and self.missing != "random" and self.sample is None:
            raise UsageError("--seed applies to --missing random or --sample, which is not given")
        if self.map_out is not None and self.map is not None:
            raise UsageError("--map-out would lack what --map does before; convert in two steps")
        if self.near_duplicates is not None and not 0 < self.near_duplicates <= 1:
            raise UsageError("--near-duplicates takes a cosine above 0 and up to 1, such as 0.98")
        if self.decimals is not None and self.decimals > MAX_DECIMALS:
            raise UsageError(f"--decimals must be from 0 to {MAX_DECIMALS}")
        if self.select is not None and self.select_file is None:
            keys = _in_order(self.select, self.pad)
            if not all(isinstance(key, str) for key in keys):
                raise UsageError("select takes a file, or keys that are all text")
            # A conversion may start again, and an iterator would be spent by then.
            object.__setattr__(self, "select", keys)

    @property
    def is_empty(self) -> bool:
        return self.join is None and self == NO_STEPS  # a frame to join cannot be compared

    @property
    def select_file(self) -> PathOrUrl | None:
        return self.select if isinstance(self.select, str | os.PathLike) else None

    @property
    def computes_values(self) -> bool:
        filled = self.missing in ("mean", "random")
        is_mapped = self.map is not None or self.pca is not None
        return filled or is_mapped or self.normalize or self.decimals is not None

    @property
    def drops_rows(self) -> bool:
        choices = self.join, self.where, self.select, self.near_duplicates, self.sample
        return any(one is not None for one in choices) or self.duplicates not in (
            None,
            "keep",
            "error",
        )

    @property
    def uses_columns(self) -> bool:
        return self.join is not None or self.where is not None or self.embed is not None

    def reading(self, read: ReadOptions) -> ReadOptions:
        return read if self.embed is None else TextReadOptions.of(read)


def _in_order(keys: Any, pad: str | None) -> tuple[Any, ...]:
    if isinstance(keys, set | frozenset):
        raise UsageError("select gives rows in order, and a set has none; pass sorted(keys)")
    if isinstance(keys, Mapping):
        # A tokenizer's vocabulary, whose order means nothing.
        ids = sorted(keys.values()) if all(hasattr(n, "__index__") for n in keys.values()) else None
        from_one = bool(ids) and ids == list(range(1, len(keys) + 1))
        if from_one and pad is None:
            raise UsageError("select's ids start at 1; pad='<pad>' makes row 0 a row of zeros")
        if not from_one and ids != list(range(len(keys))):
            raise UsageError("select takes a dict only of key to row, from 0 and without gaps")
        return (pad,) * from_one + tuple(sorted(keys, key=keys.__getitem__))
    return tuple(keys)


NO_STEPS = StepOptions()
