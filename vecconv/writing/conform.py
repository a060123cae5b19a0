"""Making batches fit what a target can hold. Nothing is dropped or changed in silence."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vecconv.core.batch import Batch, DType, Schema
from vecconv.core.errors import VecconvError, show
from vecconv.core.format import Format, KeyRule
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.notes import Notes
from vecconv.numeric.dtypes import best_of, holds_exactly
from vecconv.reading.health import name_row, nonfinite_rows, watch_duplicates
from vecconv.steps.cast import Caster

_SURROGATE = re.compile("[\ud800-\udfff]")


def fit_contents(
    schema: Schema, batches: Iterable[Batch], format: Format, notes: Notes
) -> tuple[Schema, Iterable[Batch]]:
    """Fit everything but the text of the keys."""
    if schema.dim > format.max_dim:
        limit = f"at most {format.max_dim:,} values a row, not {schema.dim:,}"
        raise VecconvError(f"{notes.name}: {format.name} holds {limit}")
    if not format.holds_nonfinite:
        batches = _refuse_nonfinite(batches, format, notes)
    dtype = best_of(format.dtypes, schema.dtype)
    if dtype != schema.dtype:
        batches = _cast(batches, schema.dtype, dtype, format, notes)
        schema = replace(schema, dtype=dtype)
    if schema.columns and not format.holds_columns:
        notes.warn(f"{format.name} has no place for the columns {_listed(schema.columns)}; dropped")
        schema, batches = replace(schema, columns=()), (replace(b, columns={}) for b in batches)
    if schema.metadata and not format.holds_metadata:
        notes.warn(
            f"{format.name} has no place for the metadata {_listed(schema.metadata)}; dropped"
        )
        schema = replace(schema, metadata={})
    if format.keys == "required" and not schema.has_keys:
        notes.warn(f"{format.name} needs keys, so the rows got their numbers (from 0) as keys")
        schema, batches = replace(schema, has_keys=True, integer_keys=True), _numbered(batches)
    return schema, batches


def fit_keys(
    batches: Iterable[Batch], rule: KeyRule | None, holder: str, on_bad_key: str, notes: Notes
) -> Iterable[Batch]:
    fitted = _KeyFitter(rule, holder, on_bad_key, notes).over(batches)
    # Replacing characters can make two keys one.
    return watch_duplicates(fitted, notes) if on_bad_key == "replace" else fitted


class _KeyFitter:
    def __init__(self, rule: KeyRule | None, holder: str, on_bad_key: str, notes: Notes) -> None:
        self._rule, self._holder, self._on_bad_key, self._notes = rule, holder, on_bad_key, notes

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        rows = 0
        for batch in batches:
            fitted = batch if self._all_fit(batch.keys or []) else self._mend(batch, rows)
            rows += len(batch)
            if len(fitted):
                yield fitted

    def _all_fit(self, keys: list[str]) -> bool:
        try:
            size = len("".join(keys).encode())
        except UnicodeError:
            return False
        if size > MAX_KEY_BYTES and 4 * max(map(len, keys)) > MAX_KEY_BYTES:
            return False
        return not (self._rule and any(map(self._rule.forbidden.search, keys)))

    def _fault(self, key: str) -> str | None:
        if _SURROGATE.search(key):
            return "bytes or surrogates that UTF-8 cannot encode"
        if len(key.encode()) > MAX_KEY_BYTES:
            return f"more than {MAX_KEY_BYTES:,} bytes"
        return self._rule.reason if self._rule and self._rule.forbidden.search(key) else None

    def _mend(self, batch: Batch, rows_before: int) -> Batch:
        keys, kept = list(batch.keys or ()), []
        for index, key in enumerate(keys):
            if fault := self._fault(key):
                place = name_row(batch, index, rows_before)
                if self._on_bad_key == "error":
                    raise VecconvError(
                        f"{self._notes.name}: {place}: {self._holder} cannot hold a key with "
                        f"{fault}; pass --on-bad-key replace or skip, or choose another format"
                    )
                if self._on_bad_key == "skip":
                    self._notes.tally("rows skipped for their keys", place)
                    continue
                key = _SURROGATE.sub("\ufffd", key)
                key = self._rule.forbidden.sub("_", key) if self._rule else key
                keys[index] = key.encode()[:MAX_KEY_BYTES].decode(errors="ignore")
                self._notes.tally("keys replaced", f"{place}, now {show(keys[index])}")
            kept.append(index)
        return replace(batch, keys=keys).take(kept)


def _refuse_nonfinite(batches: Iterable[Batch], format: Format, notes: Notes) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        if len(odd := nonfinite_rows(batch)):
            raise VecconvError(
                f"{notes.name}: {name_row(batch, odd[0], rows)}: {format.name} cannot hold NaN or "
                "infinity; choose a text or binary format"
            )
        rows += len(batch)
        yield batch


def _cast(
    batches: Iterable[Batch], source: DType, target: DType, format: Format, notes: Notes
) -> Iterator[Batch]:
    caster = Caster(target, notes)
    yield from caster.over(batches)
    if not holds_exactly(target, source):
        error = caster.largest_error
        effect = f"largest error {error:.3g}" if error else "no value changed"
        notes.warn(
            f"{format.name} cannot hold {source}, so values were narrowed to {target} ({effect})"
        )


def _numbered(batches: Iterable[Batch]) -> Iterator[Batch]:
    rows = 0
    for batch in batches:
        yield replace(batch, keys=list(map(str, range(rows, rows + len(batch)))))
        rows += len(batch)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(show, names))
