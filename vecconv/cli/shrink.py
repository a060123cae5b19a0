from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import INPUTS_HELP, AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_columns, print_json, size_text, stage_progress
from vecconv.core.analysis_options import ShrinkOptions
from vecconv.core.errors import harmless
from vecconv.core.options import ReadOptions

if TYPE_CHECKING:
    from vecconv.analysis.shrinking import Shrinking


@with_flags
def shrink(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help=INPUTS_HELP)],
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    *,
    options: ShrinkOptions,
    read: ReadOptions,
) -> None:
    """Show how small a table can get: size and recall@10 for each way, with its flags."""
    from vecconv.analysis.shrink_ways import RESCORED
    from vecconv.analysis.shrinking import run_shrink

    with stage_progress() as stage:
        found = run_shrink(files, source_format, read, options, stage)
    if as_json:
        print_json(asdict(found))
        return
    print_columns([("way", "bytes a row", "size", "recall@10", "flags for convert"), *_rows(found)])
    sample = f"of its own rows, chosen with --seed {found.seed}"
    queries = harmless(f"from {found.queries_from}") if found.queries_from else sample
    print(f"\nRecall is by {found.metric}, for {found.queries:,} queries {queries}.")
    print(
        f"Rescoring puts the {RESCORED} nearest in order by the full vectors, which you must keep."
    )
    print("The int8 line has a scale for each row, as .vecl and .safetensors do.")


def _rows(found: "Shrinking") -> Iterator[tuple[str, ...]]:
    whole = size_text(found.rows * found.bytes_per_row)
    yield f"{found.dtype}, as it is", f"{found.bytes_per_row:,}", whole, "1.000", ""
    for way in found.ways:
        sizes, flags = (f"{way.bytes_per_row:,}", size_text(way.size)), " ".join(way.flags)
        yield way.name, *sizes, f"{way.recall:.3f}", flags
        if way.rescored_recall is not None:
            yield f"{way.name}, rescored", *sizes, f"{way.rescored_recall:.3f}", flags
