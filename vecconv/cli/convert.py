from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import SourceFormat, with_flags
from vecconv.cli.terminal import byte_progress, say, size_text
from vecconv.core.errors import counted
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.step_options import StepOptions

if TYPE_CHECKING:
    from vecconv.pipeline.report import Report
    from vecconv.pipeline.steps.selection import Coverage


@with_flags
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A file, or - for stdin.")],
    target: Annotated[str, typer.Argument(metavar="OUT", help="A file, or - for stdout.")],
    source_format: SourceFormat = None,
    target_format: Annotated[
        str | None,
        typer.Option("--to", metavar="FORMAT", help="The output's format (default: by its name)."),
    ] = None,
    *,
    read: ReadOptions,
    steps: StepOptions,
    write: WriteOptions,
) -> None:
    """Convert a file to another format."""
    from vecconv.pipeline.conversion import run_conversion
    from vecconv.pipeline.target import plan_target

    planned = plan_target(target, target_format, write)
    with byte_progress(source) as progress:
        report = run_conversion(source, source_format, read, planned, steps, progress)
    say(_summary(report))


def _summary(report: "Report") -> str:
    size = "" if report.size is None else f", {size_text(report.size)}"
    parts = [
        f"wrote {report.target} ({report.target_format}{size}) from {report.source_format}: "
        f"{counted(report.rows, 'row')} x {report.dim} {report.dtype} in {report.seconds:.2f} s",
        report.appended is not None and f"{report.appended:,} more than before",
        report.coverage and _coverage(report.coverage),
        report.largest_error is not None and f"largest error {report.largest_error:.3g}",
        report.verified and "verified",
        report.keys_file and f"keys in {report.keys_file}",
        report.advice,
    ]
    return "; ".join(part for part in parts if isinstance(part, str))


def _coverage(coverage: "Coverage") -> str:
    found, wanted = coverage.found, coverage.wanted
    # Rounded down, so that 100% means all.
    share = 1000 * found // max(wanted, 1) / 10
    lowered = f", {coverage.by_fallback:,} in lower case" if coverage.by_fallback else ""
    return f"coverage {share:g}% ({found:,} of {counted(wanted, 'key')}{lowered})"
