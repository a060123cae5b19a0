"""Searching a table by texts, and among the rows for which a condition is true."""

from copy import copy
from typing import TYPE_CHECKING

import numpy as np

from vecconv.api.arguments import inputs_of
from vecconv.api.from_memory import table_contents
from vecconv.core.analysis_options import AskOptions
from vecconv.core.batch import Array, Schema
from vecconv.core.column import concat_columns, values_of
from vecconv.core.context import Context
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, TextReadOptions
from vecconv.core.reading import Origin, Reading
from vecconv.reading.collect import Contents
from vecconv.reading.open import open_inputs

if TYPE_CHECKING:
    from vecconv.api.table import Table


def vectors_for(table: "Table", texts: list[str], asking: AskOptions) -> Array:
    from vecconv.embedding.queries import embed_queries

    return embed_queries(texts, table._schema, table._name, asking.embed, asking.prompt, asking.map)


def restricted(table: "Table", condition: str) -> "Table":
    """The same rows under the same numbers, of which a search finds only some."""
    from vecconv.steps.where import Where

    (step := Where(condition)).check_files()
    with Context(Notes(table._name)) as context:
        contents = table_contents(table, context.notes)
        rows = Reading(contents.schema, contents.batches(), origin=Origin(context.notes))
        kept = step.apply(rows, context).batches
        found = [batch.source_rows for batch in kept if batch.source_rows is not None]
    narrowed = object.__new__(type(table))
    vars(narrowed).update(vars(table), _matrix=copy(table._matrix))
    narrowed._matrix.among = np.concatenate([np.empty(0, int), *found])
    return narrowed


def text_queries(
    file: str, table: "Table", read: ReadOptions, asking: AskOptions
) -> "Table | None":
    """A table of the vectors of a file's texts, if it has any."""
    from vecconv.api.table import Table

    options = TextReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
    with Context() as context:
        reading = open_inputs(inputs_of(file, None, options, context.notes), context)
        batches, schema = list(reading.batches), reading.schema
    columns = concat_columns([(len(batch), batch.columns) for batch in batches])
    keys = [key for batch in batches for key in batch.keys or ()] if schema.has_keys else None
    if keys and schema.key_name:  # short questions look like keys
        columns[schema.key_name] = keys
    names = [name for name in columns if name.lower() in ("query", "question")]
    if not (name := next(iter(names), reading.text_from)):
        return None
    vectors = vectors_for(table, values_of(columns[name]), asking)
    schema = Schema(vectors.shape[1], vectors.dtype, keys is not None, len(vectors), True)
    return Table(reading.name, Contents(schema, vectors, keys, {}))
