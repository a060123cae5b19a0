"""Refusing a source for which --sync would delete good rows."""

from collections.abc import Iterator

from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import counted
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.steps.duplicates import require_keys

INSTEAD = "--append --duplicates update takes the rows that are there, and deletes none"


class WholeSource(Step):
    def check(self, schema: Schema, name: str) -> Schema:
        return require_keys(schema, name, "--sync")

    def apply(self, reading: Reading, context: Context) -> Reading:
        def batches() -> Iterator[Batch]:
            yield from reading.batches
            origin = reading.origin
            if skipped := origin.skipped_rows + origin.textless_rows + context.nonfinite_rows:
                raise reading.notes.error(
                    f"skipped {counted(skipped, 'row')} as damaged, so --sync might delete good "
                    f"ones; {INSTEAD}"
                )

        return reading.with_batches(batches())
