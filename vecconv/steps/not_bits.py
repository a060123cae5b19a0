"""Refusing arithmetic on packed bits, whose bytes are not quantities."""

from dataclasses import dataclass

from vecconv.core.batch import Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError
from vecconv.core.reading import Reading
from vecconv.core.step import Step


@dataclass(frozen=True)
class NotBits(Step):
    asked: str

    def check(self, schema: Schema, name: str) -> Schema:
        if schema.is_bits:
            raise UsageError(
                f"{name} holds packed bits, whose bytes mean nothing to {self.asked}; "
                "use it on the table that they are from, with --binarize"
            )
        return schema

    def apply(self, reading: Reading, context: Context) -> Reading:
        return reading
