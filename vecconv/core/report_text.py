"""The summary of a conversion."""

from collections.abc import Iterator

from vecconv.core.errors import counted, harmless, show
from vecconv.core.printing import size_text
from vecconv.core.report import Coverage, Report


def text(report: Report) -> str:
    return "\n".join(map(harmless, _lines(report)))


def _lines(report: Report) -> Iterator[str]:
    for written in report.collections.values():
        yield from _lines(written)
    many = f"wrote {counted(len(report.collections), 'collection')} to {report.target}"
    rows = f"{counted(report.rows, 'row')} in {report.seconds:.2f} s"
    yield f"{many}: {rows}" if report.collections else _summary(report)
    yield from (f"  {remark}" for remark in report.remarks)
    if report.open_with:
        yield "open it with:"
        yield from (f"    {line}" for line in report.open_with.splitlines())


def _summary(report: Report) -> str:
    size = "" if report.size is None else f", {size_text(report.size)}"
    renamed = " and ".join(
        f"{show(old, 100)} to {show(new)}" for old, new in report.renamed.items()
    )
    collection = "" if report.collection is None else f"{show(report.collection, 200)} in "
    # A database may change values by more than rounding, as by normalising them.
    error = "rounding error" if report.collection is None else "values changed by"
    source = f" from {report.source_format}" if report.source_format else ""
    parts = [
        f"wrote {collection}{report.target} ({report.target_format}{size}){source}: "
        f"{counted(report.rows, 'row')} x {report.dim} {report.dtype} in {report.seconds:.2f} s",
        bool(report.shards) and counted(len(report.shards), "shard"),
        bool(report.resumed) and f"{report.resumed:,} already finished",
        f"{report.added:,} added, {report.changed:,} changed, {report.deleted:,} deleted"
        if report.added is not None
        else report.appended is not None and f"{report.appended:,} more than before",
        report.coverage and _coverage(report.coverage),
        report.largest_error is not None and f"{error} up to {report.largest_error:.3g}",
        report.scale is not None and f"multiply by the scale {report.scale:.9g} for the values",
        report.kept_variance is not None and f"{report.kept_variance:.1%} of the variance kept",
        report.bits is not None and f"{counted(report.bits, 'bit')} a row",
        report.embedded is not None and f"{counted(report.embedded, 'text')} embedded",
        report.metric and f"metric {report.metric}",
        report.keys_from and f"keys from {show(report.keys_from, 200)}",
        report.vectors_from and f"vectors from {show(report.vectors_from, 200)}",
        report.text_from and f"text from {show(report.text_from, 200)}",
        bool(report.columns) and counted(len(report.columns), "other column"),
        bool(report.renamed) and f"renamed {renamed}",
        report.framework and f"laid out for {report.framework}",
        report.verified and "verified",
        bool(report.not_verified) and f"not verified: {' and '.join(report.not_verified)}",
        report.keys_file and f"keys in {report.keys_file}",
        report.columns_file and f"columns in {report.columns_file}",
        report.meta_file and f"description in {report.meta_file}",
        report.advice,
    ]
    return "; ".join(part for part in parts if isinstance(part, str))


def _coverage(coverage: Coverage) -> str:
    found, wanted = coverage.found, coverage.wanted
    # Rounded down, so that 100% means all.
    share = 1000 * found // max(wanted, 1) / 10
    lowered = f", {coverage.by_fallback:,} in lower case" if coverage.by_fallback else ""
    composed = f", {coverage.by_subwords:,} from subwords" if coverage.by_subwords else ""
    return f"coverage {share:g}% ({found:,} of {counted(wanted, 'key')}{lowered}{composed})"
