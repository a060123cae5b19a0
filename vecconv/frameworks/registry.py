"""The frameworks, and which of them a collection shows."""

from dataclasses import replace
from itertools import chain, islice

from vecconv.core.batch import Schema
from vecconv.core.column import values_of
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.core.store import Database, Store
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
            first = list(islice(rest := iter(reading.batches), 1))
            reading = reading.with_batches(chain(first, rest))
            columns = (c for batch in first for n, c in batch.columns.items() if n in objects)
            names.update(*(v for c in columns for v in values_of(c[:1]) if type(v) is dict))
        if one.own_field in names:
            return reading.with_batches(reading.batches, framework=one.name)
    return reading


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
    return replace(reading, schema=stated)
