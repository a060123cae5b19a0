"""The list that `--duplicates-out` names."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import PurePath

from vecconv.core.errors import UsageError
from vecconv.core.location import Location
from vecconv.formats.delimited.formulas import guarded
from vecconv.streams.outputs import Output

_COLUMNS = "id", "duplicate_of", "cosine"
_SUFFIXES = ".tsv", ".txt", ".csv", ".jsonl"


def suffix_of(location: Location) -> str:
    suffixes = PurePath(location.filename.lower()).suffixes[-2:] or [".tsv"]
    if not (known := [suffix for suffix in suffixes if suffix in _SUFFIXES]):
        raise UsageError(
            f"--duplicates-out writes {', '.join(_SUFFIXES)}; {location.name} is none of them"
        )
    return known[-1]


class DuplicatesFile:
    def __init__(self, output: Output) -> None:
        self._output, self._suffix = output, suffix_of(output.location)
        if self._suffix != ".jsonl":
            self.write([_COLUMNS])

    def write(self, lines: Iterable[tuple[object, ...]]) -> None:
        text = io.StringIO()
        cells = csv.writer(text, delimiter="," if self._suffix == ".csv" else "\t")
        for line in lines:
            if self._suffix == ".jsonl":
                print(json.dumps(dict(zip(_COLUMNS, line, strict=True))), file=text)
            else:
                cells.writerow([guarded(str(cell)) for cell in line])
                # The writer quotes a CR only if its lines end in one.
                text.seek(text.tell() - 2)
                text.truncate()
                text.write("\n")
        self._output.write(text.getvalue().encode(errors="backslashreplace"))
