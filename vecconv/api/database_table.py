"""A table that stays in its database for as long as only keys are looked up."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from vecconv.api.load import run_load
from vecconv.api.public import python_errors
from vecconv.api.table import Table
from vecconv.core.batch import Array, Schema
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.pipeline.job import Job, plan_job
from vecconv.pipeline.run import reshape
from vecconv.reading.collect import collect
from vecconv.reading.inputs import Inputs
from vecconv.reading.one_input import open_input
from vecconv.reading.open import prepared

_KEYS_AT_ONCE = 1000
# A look-up connects, which costs as much as loading so many rows. Once look-ups have cost what
# loading would, a table that is not too large is loaded.
_ROWS_PER_LOOKUP, _FEWEST_LOOKUPS, _MOST_LOADED_BYTES = 2000, 8, 1 << 30
_OWN = ("_planned", "_place", "_context", "_lookups", "_last", "_first_header")
_LOADED = ("_schema", "_format", "_matrix", "_find_on_disk", "_compose", "_keys_as_read", "columns")


class DatabaseTable(Table):
    """Each call has a connection of its own. What needs all the rows loads them, for good."""

    def __init__(self, inputs: Inputs, context: Context) -> None:
        self._name, self._planned = inputs.name, plan_job(inputs)
        self._place = inputs.locations[0].absolute()
        self._context, self._lookups = context, 0
        self._last: dict[object, Table] = {}
        """What `key in table` found, for the `table[key]` that follows."""

    def __getattr__(self, name: str) -> Any:
        if name not in _LOADED:
            raise AttributeError(f"'Table' object has no attribute {name!r}")
        return vars(self._loaded())[name]

    def __getstate__(self) -> dict[str, Any]:
        """The rows, and never the address, which may have a password."""
        return {name: its for name, its in vars(self._loaded()).items() if name not in _OWN}

    @property
    def _job(self) -> Job:
        inputs = self._planned.inputs
        if inputs.locations[0].absolute() == self._place:
            return self._planned
        # The working folder has changed.
        return plan_job(replace(inputs, files=(replace(inputs.files[0], location=self._place),)))

    @property
    def _is_lazy(self) -> bool:
        return "_matrix" not in vars(self) and "keys" not in vars(self)

    def _loaded(self) -> Table:
        if "_matrix" not in vars(self):
            with python_errors():
                whole = run_load(self._job, self._context.for_attempt(False))
            vars(self).update(vars(whole) | vars(self))  # what was assigned meanwhile stays
        return self

    @contextmanager
    def _opened(self, **requests: Any) -> Iterator[tuple[Source, Reading]]:
        with python_errors(), replace(self._context.for_attempt(False), **requests) as context:
            opened = open_input((job := self._job).inputs, context)
            reading = prepared(opened.reading, job.inputs, context)
            yield opened.source, reshape(reading, job, context)

    def _header(self) -> Schema:
        with self._opened(preview=True, wants_count=True) as (_, reading):
            return reading.schema

    @cached_property
    def _first_header(self) -> Schema:
        return self._header()

    def _may_ask(self) -> bool:
        """Whether one more question costs less than loading would."""
        if not self._is_lazy:
            return False
        self._lookups += 1
        if self._lookups <= _FEWEST_LOOKUPS or (rows := self._first_header.rows) is None:
            return True
        size = rows * self._first_header.dim * self._first_header.dtype.itemsize
        return rows > self._lookups * _ROWS_PER_LOOKUP or size > _MOST_LOADED_BYTES

    @property
    def _stated(self) -> Schema:
        return self._header() if self._may_ask() else self._schema

    def _having(self, keys: Sequence[Any], columns: bool = False, any_type: bool = False) -> Table:
        """A table that has those of these keys that the database has. It may be this one.

        With `any_type`, it is enough that the values have the right digits.
        """
        asked = list(dict.fromkeys(key for key in keys if isinstance(key, str)))
        if not (asked and self._may_ask()):
            return self._loaded()
        opening = self._opened(wanted_keys=asked, wants_columns=columns)
        # Only the whole table shows which row is at fault.
        with suppress(VecconvError), opening as (source, reading):
            if source.is_narrowed and (any_type or not source.may_widen):
                return Table(self._name, collect(reading))
        return self._loaded()

    def __contains__(self, key: object) -> bool:
        if not (isinstance(key, str) and self._is_lazy):
            return super().__contains__(key)
        is_there = Table.__contains__(some := self._having([key]), key)
        self._last = {key: some} if is_there and some is not self else {}
        return is_there

    def __getitem__(self, key: str | Iterable[str]) -> Array:
        if not self._is_lazy:
            return super().__getitem__(key)
        if isinstance(key, str | bytes) or not isinstance(key, Iterable):
            last, self._last = self._last, {}
            return Table.__getitem__(last.get(key) or self._having([key]), key)
        if not (keys := list(key)):
            return super().__getitem__(keys)
        parts = (keys[at : at + _KEYS_AT_ONCE] for at in range(0, len(keys), _KEYS_AT_ONCE))
        return np.concatenate([Table.__getitem__(self._having(part), part) for part in parts])

    def __len__(self) -> int:
        if self._may_ask() and (header := self._header()).rows_certain:
            return header.rows or 0
        return super().__len__()

    @property
    def metadata(self) -> Mapping[str, str]:
        return self._stated.metadata

    @property
    def metric(self) -> str | None:
        return self._stated.metric

    def head(self, rows: int = 5) -> Table:
        if not self._is_lazy or rows < 1:
            return super().head(rows)
        inputs = self._job.inputs
        first = plan_job(replace(inputs, options=replace(inputs.options, limit=rows)))
        with python_errors():
            return run_load(first, self._context.for_attempt(False))

    def _outline(self) -> tuple[Schema, bool, Iterable[str]]:
        if not self._is_lazy:
            return super()._outline()
        return (header := self._header()), header.has_keys, header.columns
