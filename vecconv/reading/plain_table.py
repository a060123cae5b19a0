"""All the columns of a file, a folder or a database, in memory. It need not have vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vecconv.core.batch import KEY_NAME
from vecconv.core.column import Column, concat_columns
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError
from vecconv.core.location import Location
from vecconv.core.options import PlainReadOptions, ReadOptions
from vecconv.reading.open import open_inputs
from vecconv.reading.resolve import resolve


@dataclass(frozen=True)
class PlainTable:
    rows: int
    columns: Mapping[str, Column]


def read_plain_table(location: Location, read: ReadOptions, context: Context) -> PlainTable:
    options = PlainReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
    options = replace(options, dtype=np.dtype(np.float32))  # values, if it has any, are not used
    with replace(context.for_part(), wants_columns=True, progress=None) as own:
        try:
            reading = open_inputs(resolve([location], None, options, context.notes), own)
            key_name = reading.schema.key_name or KEY_NAME
            parts = [
                (
                    len(batch),
                    {key_name: batch.keys, **batch.columns} if batch.keys else batch.columns,
                )
                for batch in reading.batches
            ]
        except VecconvError as error:
            if " --" not in str(error).replace(" --encoding", ""):
                raise
            remedy = "read options do not reach --join; export the columns as Parquet or CSV"
            raise VecconvError(f"{error} ({remedy})") from None
    columns: dict[str, Column] = {name: [] for name in reading.schema.columns}
    columns |= concat_columns(parts)
    return PlainTable(sum(rows for rows, _ in parts), columns)
