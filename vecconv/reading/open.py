"""From inputs to one reading, with the options applied that work alike for every format."""

from collections.abc import Iterator
from dataclasses import replace

from vecconv.core.batch import Batch
from vecconv.core.context import Context, Progress
from vecconv.core.errors import listed, show
from vecconv.core.reading import Reading
from vecconv.reading.alike import as_joint, refuse_mismatch
from vecconv.reading.concat import open_shards
from vecconv.reading.inputs import Inputs
from vecconv.reading.one_file import open_file
from vecconv.reading.sidecars import find_key_file, with_key_file


def open_inputs(inputs: Inputs, context: Context) -> Reading:
    """Rows with their keys, in the type that they are stored in. They end with `context`."""
    if inputs.are_shards:
        reading, key_file = open_shards(inputs, context), inputs.keys_file
    else:
        source, reading = context.enter(open_file(inputs, context))
        key_file = find_key_file(inputs, source, reading)
    return prepared(with_key_file(reading, key_file, inputs.options, context), inputs, context)


def prepared(reading: Reading, inputs: Inputs, context: Context) -> Reading:
    if inputs.joint is not None:
        refuse_mismatch(reading.name, reading.schema, *inputs.joint)
        reading = as_joint(
            reading, replace(inputs.joint[1], metadata=reading.schema.metadata), context
        )
    if (kept := inputs.options.kept_columns) is not None:
        reading = only_columns(reading, kept)
    if context.progress:
        reading = reading.with_batches(_reporting(reading, context.progress))
    return reading


def only_columns(reading: Reading, kept: list[str]) -> Reading:
    own, kept = reading.schema.columns, list(dict.fromkeys(kept))
    if missing := [name for name in kept if name not in own]:
        problem = f"no column {show(missing[0])} to keep; its other columns: {listed(own, 100)}"
        raise reading.notes.error(problem)
    batches = (
        replace(
            batch, columns={name: batch.columns[name] for name in kept if name in batch.columns}
        )
        for batch in reading.batches
    )
    return reading.with_batches(
        batches, columns=tuple(kept), late_columns=False, columns_named=True
    )


def _reporting(reading: Reading, progress: Progress) -> Iterator[Batch]:
    for batch in reading.batches:
        progress(reading.origin.bytes_done, reading.origin.size)
        yield batch
