from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import AsJson, with_flags
from vecconv.cli.terminal import print_columns, print_json, say, stage_progress
from vecconv.core.analysis_options import FitOptions
from vecconv.core.errors import UsageError, counted
from vecconv.core.options import SharedReadOptions

if TYPE_CHECKING:
    from vecconv.analysis.map_fitting import FitReport
    from vecconv.analysis.map_scores import Scores


@with_flags
def fit(
    source: Annotated[str, typer.Argument(metavar="SRC", help="A table of the space to leave.")],
    target: Annotated[str, typer.Argument(metavar="DST", help="A table of the space to reach.")],
    location: Annotated[str, typer.Argument(metavar="MAP", help="The safetensors file to write.")],
    source_format: Annotated[
        str | None, typer.Option("--source-format", metavar="FORMAT", help="Default: by content.")
    ] = None,
    target_format: Annotated[
        str | None, typer.Option("--target-format", metavar="FORMAT", help="Default: by content.")
    ] = None,
    as_json: AsJson = False,
    *,
    options: FitOptions,
    read: SharedReadOptions,
) -> None:
    """Learn a map from one embedding space to another, for convert --map."""
    from vecconv.analysis.map_fitting import run_fit

    if location in ("-", "/dev/stdout"):
        raise UsageError("stdout is for the scores; name a file for the map")
    inputs = (source, source_format), (target, target_format)
    with stage_progress() as progress:
        report = run_fit(inputs, location, read, options, progress)
    if as_json:
        print_json(asdict(report))
    else:
        _print_search(report)
        measures = "MSE", "mean cosine"
        print_columns(
            [
                (f"{report.held_out:,} held out", *measures),
                (report.method, *_cells(report.scores)),
                ("baseline (mean)", *_cells(report.baseline)),
            ]
        )
    say("; ".join(filter(None, [_summary(report), _choice(report, options), report.advice])))


def _print_search(report: "FitReport") -> None:
    found = report.search
    which = "held-out" if found.queries_from == "held-out" else "test"
    title = f"{counted(found.queries, f'{which} key')} among all {found.targets:,} targets"
    by_cosine = found.precision_at_1, found.precision_at_5, found.precision_at_10
    by_csls = found.csls_precision_at_1, found.csls_precision_at_5, found.csls_precision_at_10
    print_columns(
        [
            (title, "precision@1", "precision@5", "precision@10"),
            ("by cosine", *(f"{share:.4f}" for share in by_cosine)),
            (f"by CSLS, over {found.csls_sources:,} sources", *(f"{s:.4f}" for s in by_csls)),
        ]
    )
    print()


def _choice(report: "FitReport", options: FitOptions) -> str | None:
    shares = ", ".join(f"{method} {share:.2f}" for method, share in report.tried.items())
    return f"chosen by held-out precision@1 ({shares})" if options.method == "best" else None


def _cells(scores: "Scores") -> list[str]:
    return [f"{scores.mse:#.4g}", f"{scores.mean_cosine:.4f}"]


def _summary(report: "FitReport") -> str:
    summary = (
        f"wrote {report.map}: {report.method} from {report.dim[0]} to {report.dim[1]} values, "
        f"fitted on all {counted(report.pairs, 'pair')} by {report.paired_by}"
    )
    if report.search.queries_from == "test-pairs":
        summary += " outside --test-pairs"
    if report.epochs == 0:
        return f"{summary}; no network improved on least squares, so the map is linear"
    return f"{summary} for {counted(report.epochs, 'epoch')}" if report.epochs else summary
