from vecconv.analysis.map_fitting import FitReport
from vecconv.analysis.map_scores import Scores
from vecconv.core.errors import counted, harmless
from vecconv.core.printing import aligned


def text(report: FitReport) -> str:
    return f"{scores(report)}\n{harmless(summary(report))}"


def scores(report: FitReport) -> str:
    errors = [
        (f"{report.held_out:,} held out", "MSE", "mean cosine"),
        (report.method, *_cells(report.scores)),
        ("baseline (mean)", *_cells(report.baseline)),
    ]
    return f"{_search(report)}\n\n{aligned(errors)}"


def summary(report: FitReport) -> str:
    return "; ".join(filter(None, [_written(report), _choice(report), report.advice]))


def _search(report: FitReport) -> str:
    found = report.search
    which = "held-out" if found.queries_from == "held-out" else "test"
    title = f"{counted(found.queries, f'{which} key')} among all {found.targets:,} targets"
    by_cosine = found.precision_at_1, found.precision_at_5, found.precision_at_10
    by_csls = found.csls_precision_at_1, found.csls_precision_at_5, found.csls_precision_at_10
    return aligned(
        [
            (title, "precision@1", "precision@5", "precision@10"),
            ("by cosine", *(f"{share:.4f}" for share in by_cosine)),
            (f"by CSLS, over {found.csls_sources:,} sources", *(f"{s:.4f}" for s in by_csls)),
        ]
    )


def _choice(report: FitReport) -> str | None:
    shares = ", ".join(f"{method} {share:.2f}" for method, share in report.tried.items())
    return f"chosen by held-out precision@1 ({shares})" if report.is_chosen else None


def _cells(scores: Scores) -> list[str]:
    return [f"{scores.mse:#.4g}", f"{scores.mean_cosine:.4f}"]


def _written(report: FitReport) -> str:
    summary = (
        f"wrote {report.map}: {report.method} from {report.dim[0]} to {report.dim[1]} values, "
        f"fitted on all {counted(report.pairs, 'pair')} by {report.paired_by}"
    )
    if report.search.queries_from == "test-pairs":
        summary += " outside --test-pairs"
    if report.epochs == 0:
        return f"{summary}; no network improved on least squares, so the map is linear"
    return f"{summary} for {counted(report.epochs, 'epoch')}" if report.epochs else summary
