"""Writing one table in the article's five layouts, byte for byte in its style, and as VECL."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from vecconv.api.arguments import inputs_of
from vecconv.bench import article
from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, os_errors
from vecconv.core.format import Sink
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.formats.registry import format_named
from vecconv.formats.support.numbers import RowFrames, header_line, write_rows
from vecconv.pipeline.job import plan_job, refuse_to_replace
from vecconv.pipeline.run import read
from vecconv.streams.outputs import open_output
from vecconv.streams.storage import is_stream
from vecconv.writing.conform import conform
from vecconv.writing.keys import KeyCheck
from vecconv.writing.target import Target, plan_target
from vecconv.writing.write import write

_SEED = 0
_DEVIATION = np.float32(0.3)  # gives the article's 880 MB of text
_FIRST_HANZI, _HANZI = 0x4E00, 20_902
_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    batches: Callable[[], Iterable[Batch]]
    """Gives the same rows each time, so that they need not be kept."""
    source: Path | None = None


def seeded(rows: int, dim: int) -> Dataset:
    schema = Schema(dim, _FLOAT32, has_keys=True, rows=rows, rows_certain=True)

    def batches() -> Iterator[Batch]:
        for_values, for_keys = np.random.default_rng(_SEED).spawn(2)
        alphabet = for_keys.permutation(_HANZI) + _FIRST_HANZI
        for start in range(0, rows, schema.batch_rows):
            numbers = np.arange(start, min(rows, start + schema.batch_rows))
            # The first two characters spell the row's number, so no key repeats.
            spelled = np.stack([numbers, numbers // _HANZI + 7919 * numbers], axis=1) % _HANZI
            more = for_keys.integers(_HANZI, size=(len(numbers), 2))
            words = alphabet[np.hstack([spelled, more])].astype(np.uint32).view("U4").ravel()
            lengths = for_keys.integers(2, 5, len(numbers)).tolist()
            keys = [word[:length] for word, length in zip(words.tolist(), lengths, strict=True)]
            values = for_values.standard_normal((len(numbers), dim), dtype=np.float32)
            yield Batch(values * _DEVIATION, keys)

    return Dataset(schema, batches)


def from_file(path: Path, limit: int | None) -> Dataset:
    """Reads the file once here, to count its rows and to refuse what a layout cannot hold."""
    if is_stream(Location.input(str(path))) or path.is_dir():
        raise UsageError(f"--source is read once for each layout, so {path} must be a file")
    options, notes = ReadOptions(dtype="float32", limit=limit), Notes(str(path))
    dim = 0

    def batches() -> Iterator[Batch]:
        nonlocal dim
        with read(
            plan_job(inputs_of(path, None, options, notes)), context := Context(notes)
        ) as opened:
            dim = opened.schema.dim
            as_json = Target(Location.output(path), format_named("json"), WriteOptions(), False)
            rule = format_named("tab-text").key_rule
            yield from KeyCheck(rule, "tab-text", "replace", notes).over(
                conform(opened, as_json, context).batches
            )
        notes.flush()

    rows = sum(map(len, batches()))
    if not rows:
        raise VecconvError(f"{path}: there are no rows to time")
    return Dataset(Schema(dim, _FLOAT32, True, rows, rows_certain=True), batches, path)


def generate(folder: Path, dataset: Dataset, *, overwrite: bool = False) -> Iterator[Path]:
    """Write the files, yielding each as it appears. Any refusal comes before the first."""
    with os_errors(str(folder), "make the folder"):
        folder.mkdir(parents=True, exist_ok=True)
    targets = [_plan(folder, format, dataset, overwrite) for format in (*article.SUFFIXES, "vecl")]
    workers = ReadOptions().workers
    for target in targets:
        batches, format = dataset.batches(), target.format.name
        if format in ("jsonl", "json", "packed"):
            batches = map(_rounded, batches)
        if format in ("jsonl", "json"):
            _write_json(target, dataset.schema, batches, workers)
        else:
            write_batches(target, dataset.schema, batches)
        yield target.location.path


def write_batches(target: Target, schema: Schema, batches: Iterable[Batch]) -> None:
    with Context(Notes(target.name), ReadOptions().workers, target.scratch) as context:
        write(Reading(schema, batches), target, context)


def write_dataset(
    path: Path, schema: Schema, batches: Iterable[Batch], format: str | None = None
) -> None:
    write_batches(plan_target(Location.output(path), format, WriteOptions()), schema, batches)


def _plan(folder: Path, format: str, dataset: Dataset, overwrite: bool) -> Target:
    path = folder / article.file_name(format, dataset.schema.rows or 0)
    if os.path.lexists(path) and not overwrite:
        raise UsageError(
            f"{path} already exists; pass --force to replace it, or time what is there with "
            f"'vecconv bench {folder}'"
        )
    options = WriteOptions(overwrite=overwrite, drop_keys=format == "matrix")
    target = plan_target(Location.output(path), format, options)
    refuse_to_replace([target.location], [Location.input(dataset.source)] if dataset.source else [])
    return target


def _rounded(batch: Batch) -> Batch:
    # float64 holds the scaled value exactly, so this is Python's round().
    rounded = batch.vectors.astype(np.float64).round(article.DECIMALS)
    return replace(batch, vectors=rounded.astype(np.float32))


class _Commas:
    """The kernel's separator is one byte. A TAB stands in for ", ": JSON keys never hold one."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def write(self, text: memoryview) -> int:
        return self._stream.write(bytes(text).replace(b"\t", b", "))


def _write_json(target: Target, schema: Schema, batches: Iterable[Batch], workers: int) -> None:
    by_line = target.format.name == "jsonl"
    opening, tail = (b"{", b"]}\n") if by_line else (b", ", b"]")
    first = True

    def frames(batch: Batch) -> RowFrames:
        nonlocal first
        heads = [b"%b%b: [" % (opening, json.dumps(key).encode()) for key in batch.keys or ()]
        if first:
            heads[0], first = b"{" + heads[0].removeprefix(opening), False
        return RowFrames(heads, [tail] * len(batch))

    output = open_output(target.location, overwrite=target.options.overwrite)
    with os_errors(target.name, "write"), output:
        output.stream.write(header_line(schema))
        sink = Sink(cast(BinaryIO, _Commas(output.stream)), Notes(target.name), workers)
        write_rows(sink, schema, batches, frames, b"\t")
        output.stream.write(b"" if by_line else b"}\n")
        output.commit()
