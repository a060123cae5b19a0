"""Opening one input, be it a file or a database."""

from vecconv.core.context import Context
from vecconv.reading.inputs import Inputs
from vecconv.reading.keyed_file import OpenedInput, open_keyed
from vecconv.streams.inputs import open_source


def open_input(inputs: Inputs, context: Context, *, takes_named: bool = True) -> OpenedInput:
    if inputs.store is None:
        return open_keyed(inputs, context, takes_named=takes_named)
    from vecconv.reading.database import open_database  # which a file has no need to load

    opening = open_database(inputs.store, inputs.locations[0], inputs.options, context)
    source, reading = context.enter(opening)
    if inputs.keys_file is None or reading.schema.has_keys:
        return OpenedInput(source, reading)
    return OpenedInput(source, reading, context.enter(open_source(inputs.keys_file, context.notes)))
