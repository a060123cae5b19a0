from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.terminal import print_columns, print_json, say, stage_progress
from vecconv.core.analysis_options import EvaluateOptions
from vecconv.core.options import SharedReadOptions

if TYPE_CHECKING:
    from vecconv.analysis.evaluation import Evaluated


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

    with stage_progress() as progress:
        report = run_evaluate(files, source_format, read, options, progress)
    if as_json:
        print_json(asdict(report))
    else:
        lines = zip(*map(_column, report.tables), strict=True)
        print_columns([(line[0][0], *(cell for _, cell in line)) for line in lines])
    is_cut = read.limit is None and options.queries is None
    if is_cut and any(table.rows == DEFAULT_ROWS for table in report.tables):
        say(f"as in gensim, only the first {DEFAULT_ROWS:,} rows count; --limit N changes that")


def _column(table: "Evaluated") -> Iterator[tuple[str, str]]:
    yield "", table.file
    if table.queries_tried is not None:
        yield "nDCG@10", f"{table.ndcg_at_10:.4f}"
        yield "recall@10", f"{table.recall_at_10:.4f}"
        yield "MRR@10", f"{table.mrr_at_10:.4f}"
        yield "searched by", str(table.metric)
        yield "queries", f"{table.queries_tried:,}"
        yield "relevant, but not in the table", f"{table.relevant_absent:,} of {table.relevant:,}"
    if table.pairs_tried is not None:
        for name, value in (("Spearman", table.spearman), ("Pearson", table.pearson)):
            yield name, "-" if value is None else f"{value:.4f}"
        yield "pairs with unknown words", _out_of(table.pairs_unknown, table.pairs_tried)
    if table.analogies_tried is not None:
        yield "analogies", _accuracy(table.analogies_right or 0, table.analogies_tried)
        for section in table.sections or ():
            if section.name:
                yield f"  {section.name}", _accuracy(section.right, section.tried)
        yield (
            "analogies with unknown words",
            _out_of(table.analogies_unknown, table.analogies_tried),
        )


def _out_of(unknown: int | None, tried: int) -> str:
    return f"{unknown:,} of {(unknown or 0) + tried:,}"


def _accuracy(right: int, tried: int) -> str:
    return f"{right / tried:.4f} ({right:,} of {tried:,})" if tried else "-"
