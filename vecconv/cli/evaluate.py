from typing import Annotated

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_result, say
from vecconv.core.analysis_options import EvaluateOptions
from vecconv.core.options import SharedReadOptions
from vecconv.core.progress import showing_progress


@with_flags
def evaluate(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="The tables to compare.")],
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    *,
    options: EvaluateOptions,
    read: SharedReadOptions,
) -> None:
    """Score tables on your own queries, or on word ratings and analogies as gensim does."""
    from vecconv.analysis.evaluation import DEFAULT_ROWS, run_evaluate

    with showing_progress("evaluate"):
        report = run_evaluate(files, source_format, read, options)
    print_result(report, as_json)
    is_cut = read.limit is None and options.queries is None
    if is_cut and any(table.rows == DEFAULT_ROWS for table in report.tables):
        say(f"as in gensim, only the first {DEFAULT_ROWS:,} rows count; --limit N changes that")
