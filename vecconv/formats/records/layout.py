"""Which fields of the records are the vectors, the keys and the other columns."""

import re
from dataclasses import dataclass

from vecconv.core.errors import VecconvError, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.records.sample import EACH, Field, Path, Sample, dotted, survey, vector_paths
from vecconv.formats.support.choosing import KeyCandidates, choose_key, choose_vector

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
    plain_path = options.vector and _ITEM_NUMBER.sub("", options.vector)
    fields = survey(sample.records, plain_path)
    vector, only_item = _choose_vector(source, fields, options.vector)
    is_batch = vector == _BATCH_VECTOR
    is_indexed = is_batch or (vector == _RESPONSE_VECTOR and ("data", EACH, "index") in fields)
    envelope = _BATCH_ENVELOPE if is_batch else _RESPONSE_ENVELOPE if is_indexed else set()

    parents = [vector[:end] for end in range(len(vector)) if vector[end] is not EACH]
    reachable = [path for path in fields if _is_reachable(path, vector)]
    beside = [p for p in reachable if p[:-1] in parents and dotted(p) not in envelope]
    if is_batch and options.key is None and _BATCH_KEY in fields:
        key: Path | None = _BATCH_KEY
    elif options.key is None:
        key = _usual_key(source, fields, beside, EACH in vector)
    else:
        key = _key_among(source, fields, {dotted(path): path for path in reachable}, options.key)

    known = {}
    if (kept := options.kept_columns) is None:
        columns = {dotted(path): path for path in beside if path != key}
        for up in parents:
            start = dotted((*up, ""))
            about = [name.removeprefix(start) for name in envelope if name.startswith(start)]
            known[up] = frozenset([*(p[-1] for p in fields if p[:-1] == up), *about])
    else:
        columns = {dotted(path): path for path in reachable if path != key}
        if columns.keys() >= set(kept) or not sample.whole:
            columns = _kept_columns(source, kept, columns, fields)
    widths = fields[vector].widths if vector in fields else None
    return Layout(
        vector=vector,
        only_item=only_item,
        dim=widths.most_common(1)[0][0] if widths else None,
        rows=widths.total() if widths else 0,
        key=key,
        integer_keys=key is not None
        and str not in fields[key].kinds
        and _one_key_a_row(key, vector),
        columns=columns,
        known=known,
        is_batch=is_batch,
        is_indexed=is_indexed,
    )


def _choose_vector(
    source: Source, fields: dict[Path, Field], asked: str | None
) -> tuple[Path, int | None]:
    paths = {dotted(path): path for path in vector_paths(fields)}
    if asked is not None:
        number = None if asked in paths else _ITEM_NUMBER.search(asked)
        plain = _ITEM_NUMBER.sub("", asked, 1) if number else asked
        path = paths[choose_vector(source.notes, plain, list(paths), "field")]
        item = number and (number[1] or number[2])
        return path, int(item) if item else None
    if is_batch_output(fields) and (_BATCH_VECTOR in fields or not paths):
        return _BATCH_VECTOR, None
    try:
        return paths[choose_vector(source.notes, None, list(paths), "field")], None
    except VecconvError as error:
        # A nested field can be the plain choice by its own name.
        by_name = {path[-1] or "": path for path in paths.values()}
        if len(by_name) < len(paths):
            raise
        try:
            return by_name[choose_vector(source.notes, None, list(by_name), "field")], None
        except VecconvError:
            raise error from None


def _is_reachable(path: Path, vector: Path) -> bool:
    """It has one value for each row, and the vector is no part of that value."""
    if path == vector[: len(path)] or vector == path[: len(vector)]:
        return False
    end = path.index(EACH) + 1 if EACH in path else 0
    return path[:end] == vector[:end]


def _one_key_a_row(key: Path, vector: Path) -> bool:
    return EACH in key or EACH not in vector


def _usual_key(
    source: Source, fields: dict[Path, Field], beside: list[Path], in_list: bool
) -> Path | None:
    """Fields go by their own names. Of two alike, the one in the list wins, then the outer."""
    by_name: dict[str, Path] = {}
    for path in sorted(beside, key=lambda path: (EACH not in path, len(path))):
        by_name.setdefault(path[-1] or "", path)
    try:
        return _key_among(source, fields, by_name, None, in_list)
    except VecconvError:
        return _key_among(source, fields, {dotted(path): path for path in beside}, None, in_list)


def _key_among(
    source: Source,
    fields: dict[Path, Field],
    paths: dict[str, Path],
    asked: str | None,
    in_list: bool = False,
) -> Path | None:
    texts, by_name_only = [], []
    for name, path in paths.items():
        kinds = fields[path].kinds
        # Text above a list of rows, such as a model's name, does not tell them apart.
        if str in kinds and (EACH in path or not in_list):
            texts.append(name)
        elif kinds & {str, int}:
            by_name_only.append(name)
    chosen = choose_key(source.notes, asked, KeyCandidates(texts, by_name_only), "field")
    return None if chosen is None else paths[chosen]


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
