from dataclasses import asdict
from typing import Annotated

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_columns, print_json, say, stage_progress
from vecconv.core.analysis_options import ProbeOptions
from vecconv.core.errors import UsageError, counted, show
from vecconv.core.options import SharedReadOptions


@with_flags
def probe(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Tables to compare.")
    ] = None,
    *,
    labels: Annotated[
        str,
        typer.Argument(
            metavar="LABELS", help="Lines of key, TAB, label; or a column of the first FILE."
        ),
    ],
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    options: ProbeOptions,
    read: SharedReadOptions,
) -> None:
    """Train a classifier on each table, and compare their accuracy on the same held-out keys."""
    from vecconv.analysis.probing import run_probe

    # The parser gives a lone argument to LABELS, and would say that FILE is the one missing.
    if not files:
        raise UsageError(
            "name a table, and then a file of labels: a key, a TAB and a label a line; "
            "or the table's column of labels"
        )
    with stage_progress() as progress:
        report = run_probe(
            [(file, source_format) for file in files], labels, read, options, progress
        )
    if as_json:
        print_json(asdict(report))
        return
    rows = [
        (f.file, str(f.dim), f"{f.accuracy:.4f}", f"{f.standard_error:.4f}") for f in report.files
    ]
    baseline = (
        f"baseline (majority: {show(report.majority_label)})",
        "",
        f"{report.baseline:.4f}",
        "",
    )
    print_columns([("file", "dim", "accuracy", "standard error"), *rows, baseline])
    say(
        f"{counted(report.keys, 'key')} with {counted(report.classes, 'label')}, "
        f"{report.held_out:,} held out"
    )
