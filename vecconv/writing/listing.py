"""A small table without vectors, such as the keys that differ."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import orjson

from vecconv.core.arrow_values import pyarrow
from vecconv.core.errors import UsageError, os_errors
from vecconv.core.location import Location
from vecconv.formats.delimited.formulas import guarded
from vecconv.streams.compression import split_compression
from vecconv.streams.outputs import check_target, open_output

_KINDS = ("csv", "tsv", "jsonl", "parquet")


@dataclass(frozen=True)
class Listing:
    location: Location
    kind: str
    overwrite: bool

    @classmethod
    def planned(cls, location: Location, overwrite: bool) -> Self:
        kind = split_compression(location.filename)[0].lower().rpartition(".")[2]
        if kind not in _KINDS:
            raise UsageError(f"end the name {location.name} in .{', .'.join(_KINDS)}")
        check_target(location, overwrite)
        return cls(location, kind, overwrite)

    def write(self, columns: Mapping[str, list[str]]) -> None:
        with (
            os_errors(self.location.name, "write"),
            open_output(self.location, overwrite=self.overwrite) as output,
        ):
            output.write(self._content(columns))
            output.commit()

    def _content(self, columns: Mapping[str, list[str]]) -> bytes:
        rows: Iterable[tuple[str, ...]] = zip(*columns.values(), strict=True)
        if self.kind == "jsonl":
            records = (dict(zip(columns, row, strict=True)) for row in rows)
            return b"".join(orjson.dumps(record) + b"\n" for record in records)
        if self.kind == "parquet":
            table = pyarrow().table({n: pyarrow().array(c, "string") for n, c in columns.items()})
            pyarrow("parquet").write_table(table, file := io.BytesIO())
            return file.getvalue()
        dialect = "excel" if self.kind == "csv" else "excel-tab"
        lines = (map(guarded, row) for row in rows)
        csv.writer(text := io.StringIO(), dialect).writerows([columns, *lines])
        return text.getvalue().encode(errors="backslashreplace")
