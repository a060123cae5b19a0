"""Which framework an output is written in, and its rows in that framework's layout."""

import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from vecconv.core.batch import KEY_NAME, VECTOR_NAME, Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.context import Context, StartAgain
from vecconv.core.description import ALIKE_ON_UNIT_ROWS, MODEL, PROMPT, STEPS
from vecconv.core.errors import UsageError, listed, show
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.frameworks.documents import Documents, flattened
from vecconv.frameworks.framework import Destination, Framework, Layout
from vecconv.frameworks.registry import FRAMEWORKS
from vecconv.reading.spool import spooled
from vecconv.roles.fields import SAMPLED_ROWS, Field
from vecconv.roles.key import choose_text
from vecconv.roles.names import document_rank
from vecconv.writing.column_types import TypeRequirements, with_column_types
from vecconv.writing.target import Target

_UNIT_ENOUGH = 1e-3  # as rows that were once float16 are


@dataclass(frozen=True)
class Application:
    """Where and how an output is written for a framework."""

    framework: Framework
    layout: Layout
    collection: str = ""
    old: Schema | None = None

    def laid_out(
        self, reading: Reading, target: Target, context: Context, stored: Iterable[Reading] = ()
    ) -> tuple[Reading, Target]:
        options, layout = target.options, self.layout
        if not _has_text(reading.schema):
            raise UsageError(
                f"{self.framework.title} needs a text for each row, and {reading.name} shows none; "
                "name its column with --text, add one with --join, or pass --framework none"
            )
        if reading.schema.is_bits:
            raise UsageError(f"{self.framework.title} cannot search bits; pass --framework none")
        further = reading.schema.carried_vectors
        if further and layout.vector_name:  # a class that has one vector to a row
            others = ",".join(name for name in reading.schema.columns if name not in further)
            raise UsageError(
                f"{self.framework.title} has no place for the vectors {listed(further)} in "
                f"{target.format.name}; to leave them out, pass --keep {show(others, 1000)}"
            )
        names = {"key_name": layout.key_name, "vector_name": layout.vector_name}
        for option, name in names.items():
            if name and getattr(options, option) not in (None, name):
                raise UsageError(
                    f"{self.framework.title} has its own names, so {options.flag(option)} needs "
                    "--framework none"
                )
        if options.drop_keys or not reading.schema.has_keys:
            context.notes.remark(f"{self.framework.title} needs ids, so the rows got new UUIDs")
            reading = reading.with_batches(map(_with_new_ids, reading.batches), has_keys=True)
        reading = self._with_metric(reading, target, context)
        bare = replace(reading.schema, columns=(), column_types={}, late_columns=False)
        bare = replace(bare, framework=self.framework.name, integer_keys=False, key_type=None)
        documents = _documents(reading, self.framework, context.notes)
        to = self._destination(target, context)
        if self.old and target.merges:
            documents = self._completed(reading, stored, context)
        is_new_copy = reading.schema.framework == bare.framework and not self.old
        if (
            is_new_copy
            and layout.has_columns_of(reading.schema)
            and not reading.schema.integer_keys
        ):
            rows = reading
        else:
            rows = layout.stored(replace(reading, schema=bare), documents, to)
            kinds = {n: kind for n, kind in reading.schema.column_types.items() if n in further}
            kinds, columns = {**rows.schema.column_types, **kinds}, (*rows.schema.columns, *further)
            rows = rows.with_batches(rows.batches, columns=columns, column_types=kinds)
        if target.store:
            vector = layout.vector_name or options.vector_name
            vector = vector or target.kept_names.get("vector_name")
            # A store that keeps its ids apart would take the name for a field's.
            is_named = not target.format.takes_late_columns or (
                layout.names_its_key and not self.old
            )
            key = layout.key_name if is_named else None
            options = replace(options, key_name=key, vector_name=vector)
        options = replace(options, drop_keys=False)
        return rows, replace(target, options=options, layout=layout, kept_names={})

    def reported(self, report: Report, schema: Schema, target: Target, context: Context) -> Report:
        schema = replace(schema, metric=schema.metric or self.layout.metric)
        lines = self.layout.open_with(schema, self._destination(target, context))
        if context.embedded is not None:  # the application's own model no longer fits
            made = (f"{e} {t!r}" for e, t in schema.metadata.items() if e in (MODEL, PROMPT, STEPS))
            lines.insert(0, f"# `embeddings` must now match: {'; '.join(made)}")
        name = self.collection if target.store else None
        named = replace(report, framework=self.framework.name, collection=name)
        return replace(named, open_with="\n".join(lines))

    def _destination(self, target: Target, context: Context) -> Destination:
        def typed(reading: Reading) -> Reading:
            needs = TypeRequirements(target.format.name.capitalize(), types=True)
            return with_column_types(reading, needs, context)

        place = target.location, self.collection, self.old
        return Destination(*place, target.options.append, context.notes, typed)

    def _completed(
        self, reading: Reading, stored: Iterable[Reading], context: Context
    ) -> Iterator[Documents]:
        """The documents, with what only the stored ones of their keys have."""
        if (first := next(rest := iter(stored), None)) is None:
            yield from _documents(reading, self.framework, context.notes)
            return
        reading, quiet = spooled(reading, context), Notes("", quiet=True)
        names = set(reading.schema.columns) - {reading.schema.text_name}
        for some in _documents(reading, self.framework, quiet):
            names.update(*some.metadata)
        lacks_extras = reading.schema.framework != self.framework.name
        fields, extras = {}, {}
        olds = (_documents(rows, self.framework, quiet) for rows in chain([first], rest))
        for some in chain.from_iterable(olds):
            for row, key in enumerate(some.batch.keys or ()):
                if own := {n: v for n, v in some.metadata[row].items() if n not in names}:
                    fields[key] = own
                if lacks_extras and some.extras and some.extras[row]:
                    extras[key] = some.extras[row]
        for some in _documents(reading, self.framework, context.notes):
            keys = some.batch.keys or []
            whole = [
                own | fields.get(key, {}) for key, own in zip(keys, some.metadata, strict=True)
            ]
            kept = [extras.get(key, {}) for key in keys] if extras else some.extras
            yield replace(some, metadata=whole, extras=kept)

    def _with_metric(self, reading: Reading, target: Target, context: Context) -> Reading:
        """Rows of length 1 rank alike by all three, so they get the one that the class expects."""
        own = reading.schema.metric
        expected = (self.old and self.old.metric) or self.layout.metric
        if target.options.metric or own is None:
            return reading.with_batches(reading.batches, metric=target.options.metric or expected)
        if own == expected or not {own, expected} <= ALIKE_ON_UNIT_ROWS:
            return reading
        reading, are_unit = _with_lengths_seen(reading, context)
        if not are_unit:
            return reading
        changes = "" if {own, expected} == {"cosine", "dot"} else ", but scores will change"
        context.notes.remark(
            f"searched by {expected}, as {self.framework.title} expects here, and no longer by "
            f"{own}: the rows have length 1, so they rank as before{changes}"
        )
        return reading.with_batches(reading.batches, metric=expected)


def wanted_framework(schema: Schema, target: Target) -> Framework | None:
    """The one that was asked for, or else the source's, while its rows are still documents."""
    if asked := target.options.framework:
        return FRAMEWORKS.get(asked)
    return (
        FRAMEWORKS.get(schema.framework or "") if _has_text(schema) and not schema.is_bits else None
    )


def as_plain_columns(reading: Reading, target: Target, notes: Notes) -> Reading:
    """The mark stays where the framework has no layout, so that a later move can follow it."""
    if not (source := FRAMEWORKS.get(reading.schema.framework or "")):
        return reading
    if not (target.options.framework or target.format.name in source.layouts):
        return reading
    is_wrapped = not {*source.objects, source.own_field}.isdisjoint(reading.schema.columns)
    if target.options.framework == "none" and is_wrapped and reading.text_from:
        reading = _with_fields_as_columns(reading, reading.text_from, notes)
    return reading.with_batches(reading.batches, framework=None)


def _with_fields_as_columns(reading: Reading, text: str, notes: Notes) -> Reading:
    schema = reading.schema
    taken = text, KEY_NAME, VECTOR_NAME, schema.key_name, schema.vector_name

    def flat(some: Documents) -> Batch:
        fields = {"metadata." * (n in taken) + n: c for n, c in flattened(some.metadata).items()}
        return some.with_columns({text: some.texts, **fields})

    first, reading = reading.with_batches(map(flat, _documents(reading, None, notes))).peeked()
    kept = (text, *schema.carried_vectors)
    return reading.with_batches(
        reading.batches,
        columns=tuple(dict.fromkeys(chain([text], *(batch.columns for batch in first), kept))),
        column_types={name: kind for name, kind in schema.column_types.items() if name in kept},
        late_columns=True,
    )


def _documents(reading: Reading, wanted: Framework | None, notes: Notes) -> Iterator[Documents]:
    source = FRAMEWORKS.get(reading.schema.framework or "") or Framework()
    for batch in reading.batches:
        own = dict(batch.columns)
        further = {name: own.pop(name) for name in reading.schema.further_vectors if name in own}
        documents = source.documents(replace(batch, columns=own), reading.schema, notes)
        documents = replace(documents, further_vectors=further)
        if source is not wanted and any(documents.extras or ()):
            lacking = f"{wanted.title} has" if wanted else "plain columns have"
            notes.remark(f"{lacking} no place for {source.extras}")
            documents = replace(documents, extras=None)
        yield documents


def with_text(reading: Reading) -> Reading:
    """Columns from memory, from --join or from a plugin have not been looked at for the text."""
    if reading.text_from or reading.schema.text_name == "":
        return reading
    first, reading = reading.peeked()
    named = [(n, c) for b in first for n, c in b.columns.items() if document_rank(n) is not None]
    fields = [Field.of_cells((name,), values_of(c[:SAMPLED_ROWS])) for name, c in named]
    text, _ = choose_text(fields, None)
    name = text.name if text else reading.schema.text_name
    return reading.with_batches(reading.batches, text_name=name)


def _has_text(schema: Schema) -> bool:
    return bool(schema.text_name) and (schema.text_name in schema.columns or schema.late_columns)


def _with_new_ids(batch: Batch) -> Batch:
    return replace(batch, keys=[str(uuid.uuid4()) for _ in range(len(batch))])


def _is_unit(batch: Batch) -> bool:
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", batch.vectors, batch.vectors, dtype=np.float64)
    return bool((np.abs(squares - 1) <= 2 * _UNIT_ENOUGH).all())


def _with_lengths_seen(reading: Reading, context: Context) -> tuple[Reading, bool]:
    """Whether all rows have length 1. The first are trusted where the job can start again."""

    def trusted(batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if not _is_unit(batch):
                raise StartAgain
            yield batch

    first, reading = reading.peeked()
    if not all(map(_is_unit, first)):
        return reading, False
    if context.may_start_again:
        return reading.with_batches(trusted(reading.batches)), True
    reading = spooled(reading, context)
    return reading, all(map(_is_unit, reading.batches))
