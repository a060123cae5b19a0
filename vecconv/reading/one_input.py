"""Opening one input, be it a file or a database."""

from dataclasses import replace

from vecconv.core.context import Context
from vecconv.reading.file_set import OpenedInput, open_file_set
from vecconv.reading.inputs import Inputs
from vecconv.reading.key_file import with_key_file
from vecconv.streams.inputs import open_source


def open_input(inputs: Inputs, context: Context, *, takes_named: bool = True) -> OpenedInput:
    if assembly := inputs.assembly:
        context.wants_columns |= assembly.needs_columns
        options = replace(assembly.options, dtype=inputs.options.dtype)
        opened = open_file_set(replace(inputs, options=options), context)
        matrix = with_key_file(opened.reading, opened.keys, options)
        file = inputs.keys_file
        named = context.enter(open_source(file, context.notes)) if file else None
        return OpenedInput(opened.source, assembly.complete(matrix, inputs, context), named)
    if inputs.store is None:
        return open_file_set(inputs, context, takes_named=takes_named)
    from vecconv.reading.database import open_database  # which a file has no need to load

    opening = open_database(inputs.store, inputs.locations[0], inputs.options, context)
    source, reading = context.enter(opening)
    if inputs.keys_file is None or reading.schema.has_keys:
        return OpenedInput(source, reading)
    return OpenedInput(source, reading, context.enter(open_source(inputs.keys_file, context.notes)))
