"""Projecting the rows on their principal components. They wait on disk between the two passes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import Batch, Schema
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, counted, os_errors
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.step import Step
from vecconv.formats.map_file import Spaces, write_map
from vecconv.numeric.components import MAX_WIDTH, Covariance
from vecconv.reading.spool import spooled
from vecconv.steps.map import mapped
from vecconv.streams.outputs import check_target, open_output


@dataclass(frozen=True)
class Pca(Step):
    dim: int
    map_out: Location | None
    overwrite: bool
    flag = "--pca"
    needs_whole_table = "the components are those of all the shards"

    def writes(self) -> list[Location]:
        return [self.map_out] if self.map_out else []

    def check_files(self) -> None:
        for output in self.writes():
            check_target(output, self.overwrite)

    def check(self, schema: Schema, name: str) -> Schema:
        if self.dim > schema.dim:
            raise UsageError(f"--pca {self.dim} is more than the {schema.dim} values of {name}")
        if schema.dim > MAX_WIDTH:
            raise UsageError(
                f"--pca takes rows of at most {MAX_WIDTH:,} values, not {schema.dim:,}"
            )
        return replace(schema, dim=self.dim)

    def apply(self, reading: Reading, context: Context) -> Reading:
        covariance = Covariance(reading.schema.dim)

        def measured() -> Iterator[Batch]:
            for batch in reading.batches:
                covariance.add(batch.vectors)
                yield batch

        whole = spooled(reading.with_batches(measured()), context)
        if covariance.rows < max(self.dim, 2):
            rows = counted(covariance.rows, "finite row")
            raise reading.notes.error(
                f"--pca {self.dim} needs {max(self.dim, 2):,} rows, but it has {rows}"
            )
        if not covariance.fits_float32:
            raise reading.notes.error(
                "its values are too large for --pca; first convert it with --normalize"
            )
        projection, context.kept_variance = covariance.projection(self.dim)
        for location in self.writes():
            output = context.enter(open_output(location, overwrite=self.overwrite))
            with os_errors(location.name, "write"):
                write_map(output.stream, projection, "pca", Spaces(reading.schema.model))
            output.read_back()
            context.side_outputs.append(output)
        # Centring changes cosines and dot products, but no distance.
        metric = "l2" if reading.schema.metric == "l2" else None
        projected = mapped(whole, projection.astype(np.float32))
        return projected.with_batches(projected.batches, metric=metric)
