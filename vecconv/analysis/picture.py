"""What `inspect --plot` draws, from a table's survey."""

from typing import Any

import numpy as np

from vecconv.analysis.checking import CheckResult
from vecconv.analysis.plots.output import check_plot
from vecconv.core.analysis_options import InspectOptions
from vecconv.core.column import take, values_of
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.location import Location
from vecconv.core.reading import Reading


class Picture:
    def __init__(self, options: InspectOptions, inputs: list[Location]) -> None:
        self._plot, self._color = check_plot(options.plot, options.overwrite, inputs), options.color

    def check(self, reading: Reading) -> None:
        """Refuses a misspelled column before the rows are read."""
        names = reading.schema.columns
        if self._color and not reading.schema.late_columns and self._holder(names) is None:
            raise self._no_column(reading, names)

    def write(self, survey: CheckResult, reading: Reading) -> None:
        from vecconv.analysis.plots.inspection import draw
        from vecconv.analysis.plots.lettering import label

        if len(survey.geometry) < 2:
            raise reading.notes.error("--plot needs two rows that are finite and not zero")
        sample, rows, schema = survey.sample, np.flatnonzero(survey.geometry.usable), reading.schema
        keys = None if sample.keys is None else values_of(take(sample.keys, rows))
        colour = None
        if self._color:
            if (name := self._holder(sample.columns)) is None:
                raise self._no_column(reading, sample.columns)
            values = values_of(take(sample.columns[name], rows))
            for field in self._color.removeprefix(name).split(".")[1:]:
                values = [cell.get(field) if isinstance(cell, dict) else None for cell in values]
            if all(value is None for value in values):
                raise reading.notes.error(f"{show(self._color)} has no value in the sampled rows")
            colour = self._color, values
        title = f"{label(reading.name, 80)}: {survey.health.rows:,} x {schema.dim} {schema.dtype}"
        figure = draw(title, survey.geometry, keys, colour, np.concatenate(survey.norms))
        assert self._plot is not None
        self._plot.write(figure, reading.notes)

    def _holder(self, names: Any) -> str | None:
        """The column that is named, or that has the field."""
        holders = [name for name in names if f"{self._color}.".startswith(f"{name}.")]
        return max(holders, key=len, default=None)

    def _no_column(self, reading: Reading, names: Any) -> VecconvError:
        problem = f"no column {show(self._color or '')} for --color"
        return reading.notes.error(f"{problem}; its other columns: {listed(names, 100)}")
