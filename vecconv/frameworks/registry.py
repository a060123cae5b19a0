"""The frameworks, and which of them a collection shows."""

from dataclasses import replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.column import values_of
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.store import Database, Store
from vecconv.frameworks.documents import FieldChange
from vecconv.frameworks.framework import Framework, Layout
from vecconv.frameworks.langchain.layouts import LangChain
from vecconv.frameworks.llamaindex.layouts import LlamaIndex

FRAMEWORKS: dict[str, Framework] = {one.name: one for one in (LlamaIndex(), LangChain())}
"""The one with the surest marks is first."""


def extended(database: Database, store: Store, notes: Notes) -> Database:
    for framework in FRAMEWORKS.values():
        database = framework.extended(database, store, notes)
    return database


def layouts_in(container: str) -> list[tuple[Framework, Layout]]:
    return [(one, its) for one in FRAMEWORKS.values() for its in one.layouts.get(container, ())]


def shown_by(schema: Schema, store: Store, collection: str) -> tuple[Framework, Layout] | None:
    """What we recorded comes before a name that may be there by chance."""
    pairs = sorted(layouts_in(store.name), key=lambda pair: pair[0].name != schema.framework)
    return next((pair for pair in pairs if pair[1].shows(schema, collection)), None)


def marked(reading: Reading) -> Reading:
    """A file that has no description may show a framework by its columns."""
    for one in () if reading.schema.framework else FRAMEWORKS.values():
        names = set(reading.schema.columns)
        if one.own_field and (objects := names.intersection(one.objects)):
            first, reading = reading.peeked()
            columns = (c for batch in first for n, c in batch.columns.items() if n in objects)
            names.update(*(v for c in columns for v in values_of(c[:1]) if type(v) is dict))
        if one.own_field in names:
            reading = reading.with_batches(reading.batches, framework=one.name)
            break
    shown = FRAMEWORKS.get(reading.schema.framework or "")
    return shown.with_texts(reading) if shown else reading


def recognised(reading: Reading, store: Store, collection: str) -> Reading:
    """A collection's rows as they are stored, with what its framework says of them."""
    if not (found := shown_by(schema := reading.schema, store, collection)):
        return reading
    framework, layout = found
    reading.origin.collection = name = layout.application_name(collection)
    stated = replace(
        schema,
        framework=framework.name,
        metric=schema.metric or layout.metric,
        text_name=layout.text_name(schema),
        collection_name=name,
    )
    return framework.with_texts(replace(reading, schema=stated))


def read_stored(
    database: Database, store: Store, collection: str, source: Source, options: ReadOptions
) -> Reading:
    """The options may name a column of texts that only `recognised` will add."""
    is_hidden = any(layout.hides_text for _, layout in layouts_in(store.name))
    if is_hidden and (options.named_columns or options.text):
        rows = database.read(collection, source, replace(options, keep=None, text=None))
        if added := {*recognised(rows, store, collection).schema.columns} - {*rows.schema.columns}:
            keep = ["*", *(name for name in options.named_columns if name not in added)]
            text = None if options.text in added else options.text
            options = replace(options, keep=keep, text=text)
    return database.read(collection, source, options)


def with_copies_changed(reading: Reading, change: FieldChange) -> Reading:
    """By the columns alone, as a file may have no mark."""

    def changed(batch: Batch) -> Batch:
        for framework in FRAMEWORKS.values():
            batch = framework.with_copies_changed(batch, change)
        return batch

    return reading.with_batches(map(changed, reading.batches))
