"""All the columns of a file, a folder or a database, in memory. It need not have vectors."""

from dataclasses import replace
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import ArrowColumn
from vecconv.core.context import Context
from vecconv.core.errors import SeveralCollections, UsageError, VecconvError, listed, show
from vecconv.core.foreign import without_dataset
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.reading.folders.ignored import header_of, is_matrix
from vecconv.reading.inputs import InputHeader, Inputs
from vecconv.reading.lining_up import as_one_table
from vecconv.reading.open import open_inputs
from vecconv.reading.plain_file import (
    PlainTable,
    all_columns,
    plain_options,
    read_columns,
    read_entries,
)
from vecconv.reading.resolve import resolve
from vecconv.streams.storage import is_folder, is_stream


def read_plain_table(location: Location, read: ReadOptions, context: Context) -> PlainTable:
    with replace(context.for_part(), wants_columns=True, progress=None) as own:
        try:
            inputs = resolve([location], None, plain_options(read), context.notes)
            if not (
                inputs.are_shards or inputs.store or is_stream(location) or is_folder(location)
            ):
                tables = read_entries(location, None, read, context.notes)
                if tables and not _has_vectors(location):
                    one = as_one_table(tables, context.notes.about(location.name))
                    return replace(one, model=tables[0].model)
            return all_columns(open_inputs(inputs, own))
        except SeveralCollections as several:
            if read.collection in several.names:
                return read_columns(location, read, context, collection=read.collection)
            raise VecconvError(
                f"{location.name}: has the tables {listed(several.names, 100)}; choose with "
                "--collection NAME, or export one if the input needs that option"
            ) from None
        except VecconvError as error:
            if " --" not in str(error).replace(" --encoding", "").replace(" --allow-loss", ""):
                raise
            remedy = "read options do not reach --join; export the columns as Parquet or CSV"
            raise VecconvError(f"{error} ({remedy})") from None


def _has_vectors(file: Location) -> bool:
    header = header_of(Inputs.of_file(file, None, ReadOptions()), tries_json=True)
    return isinstance(header, InputHeader) and is_matrix(header) and header.schema.has_keys


def frame_table(frame: Any) -> PlainTable:
    pa, frame = pyarrow(), without_dataset(frame)
    try:
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UsageError(f"join takes a file or a frame: {show(str(error), 200)}") from None
    # Unnamed integers in pandas' index are what filtering leaves of the rows' numbers.
    kept = [
        f
        for f in table.schema
        if not (f.name.startswith("__index_level_") and pa.types.is_integer(f.type))
    ]
    names = {"__index_level_0__": "index" if "id" in table.schema.names else "id"}
    columns = {names.get(f.name, f.name): ArrowColumn(table[f.name]) for f in kept}
    return PlainTable(len(table), columns)
