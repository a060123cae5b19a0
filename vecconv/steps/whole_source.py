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
            rows = 0
            for batch in reading.batches:
                rows += len(batch)
                yield batch
            if skipped := reading.origin.skipped_rows + context.nonfinite_rows:
                raise reading.notes.error(
                    f"skipped {counted(skipped, 'row')} as damaged, so --sync might delete good "
                    f"ones; {INSTEAD}"
                )
            if not rows:
                raise reading.notes.error(
                    "gives no rows, so --sync would delete them all; to do that, use --force"
                )

        return reading.with_batches(batches())
