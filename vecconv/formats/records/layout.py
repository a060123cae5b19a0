"""Which fields of the records are the vectors, the keys and the other columns."""

import re
from dataclasses import dataclass
from typing import Any

from vecconv.cells.numbers import text_dtype
from vecconv.core.batch import DType
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.records.key_field import asked_key, has_integer_keys, usual_key
from vecconv.formats.records.packed import Storage, settle_storage
from vecconv.formats.records.sample import EACH, Field, Path, Sample, dotted, survey
from vecconv.formats.records.vector_field import Holding, choose_among, vector_candidates

_BATCH_KEY: Path = ("custom_id",)
_BATCH_VECTOR: Path = ("response", "body", "data", EACH, "embedding")
_RESPONSE_VECTOR = _BATCH_VECTOR[2:]
# What OpenAI's API says about a request. These are no columns unless --keep names them.
_RESPONSE_ENVELOPE = {"id", "object", "created", "model", "usage", "data.object", "data.index"}
_BATCH_ENVELOPE = {"id", "error", "response.status_code", "response.request_id"} | {
    f"response.body.{name}" for name in _RESPONSE_ENVELOPE
}
_ITEM_NUMBER = re.compile(r"\[(\d{1,9})\](?=\.)|\.(\d{1,9})(?=\.)|\[\*?\](?=\.)")


@dataclass(frozen=True)
class Layout:
    vector: Path
    only_item: int | None
    """Set if the user's path takes one object of the list on it, rather than each."""
    dim: int | None
    """None if the sample has no readable vector."""
    dtype: DType
    storage: Storage | None
    rows: int
    """The number of vectors in the sample."""
    key: Path | None
    integer_keys: bool
    columns: dict[str, Path]
    known: dict[Path, frozenset[str | None]]
    """The names that the sample has in each object on the way to the vector, if all are kept."""
    is_batch: bool
    """OpenAI batch output, whose requests may have failed."""
    is_indexed: bool
    """Each embedding of a list says which input it belongs to."""


def is_batch_output(fields: dict[Path, Field]) -> bool:
    return _BATCH_KEY in fields and ("response",) in fields


def choose_layout(source: Source, sample: Sample, options: ReadOptions) -> Layout:
    fields = survey(sample.records)
    vector, only_item, held = _choose_vector(source, fields, options.vector)
    is_batch = vector == _BATCH_VECTOR
    is_indexed = is_batch or (vector == _RESPONSE_VECTOR and ("data", EACH, "index") in fields)
    envelope = _BATCH_ENVELOPE if is_batch else _RESPONSE_ENVELOPE if is_indexed else set()

    parents = [vector[:end] for end in range(len(vector)) if vector[end] is not EACH]
    reachable = [path for path in fields if _is_reachable(path, vector)]
    beside = [p for p in reachable if p[:-1] in parents and dotted(p) not in envelope]
    stated = {
        dotted(path): _first_value(fields[path]) for path in reachable if path[:-1] in parents
    }
    storage = settle_storage(dotted(vector), held, stated, options, source.notes)
    if is_batch and options.key is None and _BATCH_KEY in fields:
        key: Path | None = _BATCH_KEY
    elif options.key is None:
        key = usual_key(source.notes, fields, beside, vector)
    else:
        key = asked_key(source.notes, fields, reachable, options.key)

    known = {}
    if (kept := options.kept_columns) is None:
        columns = {dotted(path): path for path in beside if path != key}
        within = {dotted(path): path for path in reachable if path != key}
        columns |= _kept_columns(source, options.named_columns, within, fields)
        for up in parents:
            start = dotted((*up, ""))
            about = [name.removeprefix(start) for name in envelope if name.startswith(start)]
            known[up] = frozenset(
                [
                    *(p[-1] for p in fields if p[:-1] == up),
                    *about,
                    *(p[-1] for p in columns.values() if p[:-1] == up),
                ]
            )
    else:
        columns = {dotted(path): path for path in reachable if path != key}
        if columns.keys() >= set(kept) or not sample.whole:
            columns = _kept_columns(source, kept, columns, fields)
    return Layout(
        vector=vector,
        only_item=only_item,
        dim=storage.packing.dim if storage else None,
        dtype=storage.dtype if storage else text_dtype(options),
        storage=storage,
        rows=held.widths.total() + len(held.packed),
        key=key,
        integer_keys=key is not None
        and has_integer_keys(fields[key])
        and _one_key_a_row(key, vector),
        columns=columns,
        known=known,
        is_batch=is_batch,
        is_indexed=is_indexed,
    )


def _choose_vector(
    source: Source, fields: dict[Path, Field], asked: str | None
) -> tuple[Path, int | None, Holding]:
    """The path, the one item of its list that was asked for, and what the sample has there."""
    number = None
    if asked is not None and asked not in map(dotted, fields):
        number, asked = _ITEM_NUMBER.search(asked), _ITEM_NUMBER.sub("", asked, 1)
    candidates = vector_candidates(fields, asked)
    if asked is None and is_batch_output(fields) and (_BATCH_VECTOR in fields or not candidates):
        path = _BATCH_VECTOR
    else:
        path = choose_among(source.notes, candidates, asked)
    item = number and (number[1] or number[2])
    return path, int(item) if item else None, candidates.get(path, Holding())


def _first_value(found: Field) -> Any:
    return next((value for _, value in found.values if value is not None), None)


def _is_reachable(path: Path, vector: Path) -> bool:
    """It has one value for each row, and the vector is no part of that value."""
    if path == vector[: len(path)] or vector == path[: len(vector)]:
        return False
    end = path.index(EACH) + 1 if EACH in path else 0
    return path[:end] == vector[:end]


def _one_key_a_row(key: Path, vector: Path) -> bool:
    return EACH in key or EACH not in vector


def _kept_columns(
    source: Source, kept: list[str], columns: dict[str, Path], fields: dict[Path, Field]
) -> dict[str, Path]:
    """A name that the sample lacks may yet turn up."""
    seen = set(map(dotted, fields))
    for name in kept:
        if name not in seen:
            source.notes.warn(f"the first records have no field {show(name)}; it is null there")
            columns[name] = tuple(name.split("."))
    return {name: columns[name] for name in kept if name in columns}
