"""What `inspect --plot` draws, from a table's survey."""

from typing import Any

import numpy as np

from vecconv.analysis.checking import CheckResult
from vecconv.analysis.plots.output import check_plot
from vecconv.core.analysis_options import InspectOptions
from vecconv.core.batch import KEY_NAME
from vecconv.core.column import take, values_of
from vecconv.core.errors import listed, show
from vecconv.core.location import Location
from vecconv.core.reading import Reading


class Picture:
    def __init__(self, options: InspectOptions, inputs: list[Location]) -> None:
        self._plot = check_plot(options.plot, options.overwrite, inputs)
        named = {"--color": options.color, "--label": options.label}
        self._named = {flag: name for flag, name in named.items() if name}

    def check(self, reading: Reading) -> None:
        """Refuses a misspelled column before the rows are read."""
        for flag in () if reading.schema.late_columns else self._named:
            if not self._names_keys(flag, reading, reading.schema.columns):
                self._holder(flag, reading, reading.schema.columns)

    def write(self, survey: CheckResult, reading: Reading) -> None:
        from vecconv.analysis.plots.inspection import draw
        from vecconv.analysis.plots.lettering import label

        if len(survey.geometry) < 2:
            raise reading.notes.error("--plot needs two rows that are finite and not zero")
        sample, rows, schema = survey.sample, np.flatnonzero(survey.geometry.usable), reading.schema
        keys = None if sample.keys is None else values_of(take(sample.keys, rows))
        cells = {}
        for flag, name in self._named.items():
            if keys and self._names_keys(flag, reading, sample.columns):
                cells[flag] = keys
                continue
            holder = self._holder(flag, reading, sample.columns)
            values = values_of(take(sample.columns[holder], rows))
            for field in name.removeprefix(holder).split(".")[1:]:
                values = [cell.get(field) if isinstance(cell, dict) else None for cell in values]
            if all(value is None for value in values):
                raise reading.notes.error(f"{show(name)} has no value in the sampled rows")
            cells[flag] = values
        colour = (self._named["--color"], cells["--color"]) if "--color" in cells else None
        title = f"{label(reading.name, 80)}: {survey.health.rows:,} x {schema.dim} {schema.dtype}"
        labels = cells.get("--label", keys)
        figure = draw(title, survey.geometry, labels, colour, np.concatenate(survey.norms))
        assert self._plot is not None
        self._plot.write(figure, reading.notes)

    def _names_keys(self, flag: str, reading: Reading, names: Any) -> bool:
        name, schema = self._named[flag], reading.schema
        return schema.has_keys and name == (schema.key_name or KEY_NAME) and name not in names

    def _holder(self, flag: str, reading: Reading, names: Any) -> str:
        """The column that is named, or that has the field."""
        holders: list[str] = [n for n in names if f"{self._named[flag]}.".startswith(f"{n}.")]
        if not holders:
            problem = f"no column {show(self._named[flag])} for {flag}"
            raise reading.notes.error(f"{problem}; its other columns: {listed(names, 100)}")
        return max(holders, key=len)
