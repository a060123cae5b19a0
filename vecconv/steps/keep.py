"""`--keep`, held back until the steps that read or add columns have run."""

from dataclasses import dataclass

from vecconv.core.context import Context
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.reading.open import with_kept_columns


@dataclass(frozen=True)
class Keep(Step):
    read: ReadOptions

    def apply(self, reading: Reading, context: Context) -> Reading:
        return with_kept_columns(reading, self.read)
