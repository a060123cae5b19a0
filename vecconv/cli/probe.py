from typing import Annotated

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_result, say
from vecconv.core.analysis_options import ProbeOptions
from vecconv.core.errors import UsageError
from vecconv.core.options import SharedReadOptions
from vecconv.core.progress import showing_progress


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
    from vecconv.analysis.text.probing import scores, summary

    # The parser gives a lone argument to LABELS, and would say that FILE is the one missing.
    if not files:
        raise UsageError(
            "name a table, and then a file of labels: a key, a TAB and a label a line; "
            "or the table's column of labels"
        )
    with showing_progress("probe"):
        report = run_probe([(file, source_format) for file in files], labels, read, options)
    if as_json:
        print_result(report, as_json)
        return
    print(scores(report))
    say(summary(report))
