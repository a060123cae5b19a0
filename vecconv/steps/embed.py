"""Giving each row the vector of its text."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from vecconv.core.batch import Array, Batch
from vecconv.core.column import concat_columns, values_of
from vecconv.core.context import Context
from vecconv.core.description import MODEL, PROMPT, STEPS
from vecconv.core.errors import VecconvError, listed
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.embedding.cache import Entry, VectorCache, digest, open_cache, remove_cache
from vecconv.embedding.model import TextRefused, open_model
from vecconv.embedding.queries import models_of, recipe, text_problem
from vecconv.numeric.bits import as_signs
from vecconv.reading.scales import unscaled
from vecconv.reading.texts import first_fields
from vecconv.roles.fields import Kind
from vecconv.roles.key import choose_text
from vecconv.roles.names import plain

WINDOW_ROWS = 4096
"""So many are sorted by length, which spares a model most of its padding."""
TEXTS_AT_ONCE = 128
"""The most whose work a failure can lose."""
_KEPT = "vecconv: kept"
_OF_OLD_MODEL = re.compile(r"embed\w*_(model|function|provider|dim|size)\w*|model_(name|id)")
_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Embed(Step):
    model: str
    prompt: str | None
    skips_bad_rows: bool
    job: str = field(default="", repr=False)
    """What names the cache."""
    stored: Callable[[Reading, Context], Reading] | None = None
    """For --sync and --append: opens the rows that the target has."""
    needs_own_values: bool = False
    """A later step compares the model's vectors, so cut or mapped ones will not do."""
    flag = "--embed"
    decides_width = True

    def finish(self) -> None:
        remove_cache(self.job)

    def apply(self, reading: Reading, context: Context) -> Reading:
        context.wants_columns, context.embedded = True, 0
        reading = with_text_found(reading)
        run = _Run(self, reading, context)
        batches = run.batches()
        if run.dim is None:  # only a service's first answer tells
            batches = chain(list(islice(batches, 1)), batches)
        dim, model = run.dim or run.model.embed(["empty"], "").shape[1], run.model
        metadata = reading.schema.metadata_without_recipe
        if old := [entry for entry in metadata if _OF_OLD_MODEL.fullmatch(plain(entry))]:
            reading.notes.remark(f"left out the old model's metadata {listed(old)}")
        metadata = {entry: text for entry, text in metadata.items() if entry not in old}
        settings = {
            store: {name: v for name, v in own.items() if not _OF_OLD_MODEL.fullmatch(name)}
            for store, own in reading.schema.settings.items()
        }
        metadata |= {MODEL: model.name, STEPS: f"embed {dim}"}
        metadata |= {PROMPT: run.prompt} if run.prompt or model.document_prompt else {}
        schema = replace(reading.schema, dim=dim, dtype=_FLOAT32, metric=model.metric)
        schema = replace(schema, metadata=metadata, scaled=False, scale=None, bits=None)
        schema = replace(schema, widened_from=None, vector_columns=(), settings=settings)
        if self.skips_bad_rows:
            schema = replace(schema, rows=None, rows_certain=False)
        reading.origin.stored, reading.origin.is_typed_by_digits = schema, False
        return replace(reading, schema=schema, batches=batches, view=None, compose=None)


class KeepStored(Step):
    """Puts the stored vectors in, after the steps that they have been through already."""

    def apply(self, reading: Reading, context: Context) -> Reading:
        def restored(batch: Batch) -> Batch:
            columns = dict(batch.columns)
            if (kept := columns.pop(_KEPT, None)) is None:
                return batch
            vectors = batch.vectors.copy()
            for row, stored in enumerate(kept):
                # The target refuses rows that took other steps, as those of another width did.
                if stored and len(stored) == 4 * vectors.shape[1]:
                    vectors[row] = np.frombuffer(stored, _FLOAT32)
            return replace(batch, vectors=vectors, columns=columns)

        return reading.with_batches(map(restored, reading.batches))


def with_text_found(reading: Reading) -> Reading:
    """A join may have brought it."""
    if reading.text_from:
        return reading
    reading, fields = first_fields(reading)
    text = None if reading.schema.text_name == "" else choose_text(fields, None)[0]
    if text is None and (fields or next(iter(reading.batches), None)):
        offered = listed((field.name for field in fields if field.kind is Kind.TEXT), 30)
        raise reading.notes.error(
            f"--embed needs each row's text; name its column with --text (those of text: {offered})"
            ", or bring it with --join"
        )
    return reading.with_batches(reading.batches, text_name=text and text.name)


def texts_of(batch: Batch, name: str | None) -> list[Any]:
    """A short text in CSV may have been read as a number."""
    cells = values_of(batch.columns.get(name or "", [None] * len(batch)))
    return [str(cell) if type(cell) in (int, float) and cell == cell else cell for cell in cells]


class _Run:
    def __init__(self, step: Embed, reading: Reading, context: Context) -> None:
        self._step, self._reading, self._context = step, reading, context
        self.model = model = open_model(step.model)
        self.prompt = model.document_prompt if step.prompt is None else step.prompt
        self.dim, self._rows_done, self._rows_read = model.dim, 0, 0
        self._cache: VectorCache = context.enter(open_cache(step.job))
        self._has_stored = self._stored_took_steps = False
        # What keeps the target from being read here will stop its writer, who explains it.
        with suppress(VecconvError), Context(kept=context.kept) as own:
            if step.stored:
                self._add_stored(unscaled(step.stored(reading, own)))

    def _add_stored(self, stored: Reading) -> None:
        schema = stored.schema
        prompt, steps = recipe(schema, self.model)
        kind, _, dim = (steps or [""])[0].partition(" ")
        is_same = self.model.name in models_of(schema).values() and prompt == self.prompt
        if not (is_same and kind == "embed" and dim.isdecimal() and self.dim in (None, int(dim))):
            return
        self._stored_took_steps = len(steps) > 1 or schema.is_bits
        if self._stored_took_steps and self._step.needs_own_values:
            return
        self.dim, self._has_stored = int(dim), True
        for batch in stored.batches:
            values = as_signs(batch.vectors, schema.bits) if schema.is_bits else batch.vectors
            rows = zip(texts_of(batch, stored.text_from), values.astype(_FLOAT32), strict=True)
            entries = ((self._key(t), v.tobytes(), False) for t, v in rows if not text_problem(t))
            self._cache.add(entries, "stored")

    def _key(self, text: str) -> bytes:
        return digest(self.model.name, self.model.version, self.prompt, text)

    def batches(self) -> Iterator[Batch]:
        for window in _windows(self._counted()):
            if len(batch := self._embedded(window)):
                yield batch
        self._reading.notes.flush()

    def _counted(self) -> Iterator[Batch]:
        for batch in self._reading.batches:
            self._rows_read += len(batch)
            yield batch

    def _embedded(self, batch: Batch) -> Batch:
        texts = texts_of(batch, self._reading.schema.text_name)
        problems = {row: why for row, text in enumerate(texts) if (why := text_problem(text))}
        for row, problem in problems.items():
            self._refuse(batch, row, f"it {problem}")
        first_rows = {t: row for row, t in reversed(list(enumerate(texts))) if row not in problems}
        keys = {text: self._key(text) for text in first_rows}
        find = self._cache.find
        kept = {t: entry for t in keys if self._has_stored and (entry := find(keys[t], "stored"))}
        found = {t: entry for t in keys if (entry := kept.get(t) or find(keys[t]))}
        missing = sorted((text for text in keys if text not in found), key=len, reverse=True)
        refused: dict[str, str] = {}
        for start in range(0, len(missing), TEXTS_AT_ONCE):
            done = sum(map(len, missing[:start])) / sum(map(len, missing))
            self._show_progress(self._rows_done + done * len(batch))
            for text, result in self._computed(missing[start : start + TEXTS_AT_ONCE]):
                if not isinstance(result, str):
                    found[text] = result
                elif self._step.skips_bad_rows:
                    refused[text] = result
                else:
                    self._refuse(batch, first_rows[text], result)
        if self.dim is None and found:
            self.dim = len(next(iter(found.values()))[1]) // 4
        self._rows_done += len(batch)
        self._show_progress(self._rows_done)
        rows = []
        for row, text in enumerate(texts):
            if row not in problems and text in refused:
                self._refuse(batch, row, refused[text])
            elif row not in problems:
                rows.append(row)
                if found[text][2]:
                    what = "texts longer than the model reads"
                    self._reading.notes.tally(what, batch.place(row), remark=True)
        batch, texts = batch.take(np.array(rows, int)), [texts[row] for row in rows]
        vectors, columns = np.ones((len(rows), self.dim or 0), _FLOAT32), dict(batch.columns)
        late = kept if self._stored_took_steps else {}
        for row, text in enumerate(texts):
            if text not in late:
                vectors[row] = np.frombuffer(found[text][1], _FLOAT32)
        if late:
            columns[_KEPT] = [late[text][1] if text in late else None for text in texts]
        return Batch(vectors, batch.keys, columns, source_rows=batch.source_rows)

    def _computed(self, texts: list[str]) -> Iterator[tuple[str, Entry | str]]:
        """Each text's entry, or why the model does not take it."""
        try:
            vectors = self.model.embed(texts, self.prompt)
        except TextRefused as error:
            if len(texts) == 1:
                yield texts[0], str(error)
            else:
                yield from self._computed(texts[: len(texts) // 2])
                yield from self._computed(texts[len(texts) // 2 :])
            return
        if self.dim not in (None, vectors.shape[1]) or not np.isfinite(vectors).all():
            raise VecconvError(f"{self.model.name} gave NaN, or vectors of another width")
        self.dim, are_cut = vectors.shape[1], self.model.too_long(texts, self.prompt)
        entries = list(zip(map(self._key, texts), map(bytes, vectors), are_cut, strict=True))
        self._cache.add(entries)
        self._context.embedded = (self._context.embedded or 0) + len(texts)
        yield from zip(texts, entries, strict=True)

    def _refuse(self, batch: Batch, row: int, problem: str) -> None:
        notes, place = self._reading.notes, batch.place(row)
        if not self._step.skips_bad_rows:
            raise notes.error(f"{problem} (--on-bad-row skip leaves such rows out)", place)
        notes.tally("bad rows skipped", f"{place}: {problem}")
        self._reading.origin.textless_rows += 1

    def _show_progress(self, rows: float) -> None:
        """In the source's bytes, of which the rows that are done have their share."""
        origin = self._reading.origin
        if self._context.progress:
            done = round(origin.bytes_done * rows / self._rows_read)
            self._context.progress(done, origin.size or origin.expected_bytes)


def _windows(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Large batches are cut, and small ones joined. Their vectors are left behind."""
    held: list[Batch] = []
    for batch in batches:
        for start in range(0, len(batch), WINDOW_ROWS):
            held.append(batch.take(slice(start, start + WINDOW_ROWS)))
            if 2 * sum(map(len, held)) > WINDOW_ROWS:
                yield _joined(held)
                held = []
    if held:
        yield _joined(held)


def _joined(parts: list[Batch]) -> Batch:
    numbers: list[Array] = [
        np.full(len(part), -1) if part.source_rows is None else part.source_rows for part in parts
    ]
    return Batch(
        np.empty((sum(map(len, parts)), 0), _FLOAT32),
        None if parts[0].keys is None else [key for part in parts for key in part.keys or ()],
        concat_columns([(len(part), part.columns) for part in parts]),
        source_rows=np.concatenate(numbers),
    )
