from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_columns, print_json, size_text
from vecconv.core.errors import show
from vecconv.core.options import ReadOptions

if TYPE_CHECKING:
    from vecconv.analysis.inspection import Inspection


@with_flags
def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, or - for stdin.")],
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    *,
    read: ReadOptions,
) -> None:
    """Show a file's format, shape and first rows, at once."""
    from vecconv.analysis.inspection import run_inspection

    found = run_inspection(file, source_format, read)
    if as_json:
        print_json({**asdict(found), "rows_estimated": found.rows_estimated})
    else:
        print_columns(_facts(found))
        _print_first_rows(found)


def _facts(found: "Inspection") -> list[tuple[str, str]]:
    wording = {
        "header": "{:,} (from the header)",
        "estimate": "about {:,} (estimated from the size)",
    }
    rows = wording.get(found.rows_from, "{:,}")
    facts = {
        "file": found.file,
        "format": found.format,
        "rows": "unknown until all is read" if found.rows is None else rows.format(found.rows),
        "dim": str(found.dim),
        "dtype": found.dtype,
        "size": None if found.size is None else size_text(found.size),
        "keys": None if found.has_keys else "none",
        "columns": ", ".join(found.columns),
    }
    metadata = [("meta", f"{name}={value[:200]}") for name, value in found.metadata.items()]
    return [(name, text) for name, text in facts.items() if text] + metadata


def _print_first_rows(found: "Inspection") -> None:
    if not found.first_values:
        return
    labels = (
        map(show, found.first_keys)
        if found.first_keys
        else map(str, range(len(found.first_values)))
    )
    more = ["..."] if found.dim > len(found.first_values[0]) else []
    print()
    print_columns(
        [
            [label, *(f"{value: }" for value in values), *more]
            for label, values in zip(labels, found.first_values, strict=True)
        ]
    )
