from collections.abc import Iterator

from vecconv.analysis.comparison import Comparison
from vecconv.core.errors import counted, listed, show
from vecconv.core.printing import aligned


def text(found: Comparison) -> str:
    return aligned(list(_lines(found)))


def _lines(found: Comparison) -> Iterator[tuple[str, str]]:
    for side, name in enumerate("AB"):
        shape = f"{counted(found.rows[side], 'row')} x {found.dim[side]} {found.dtype[side]}"
        yield name, shape + ("" if found.has_keys[side] else ", no keys")
    by = "key" if all(found.has_keys) else "position"
    order = "in the same order" if found.same_order else "in another order"
    shared = f"{counted(found.shared_rows, 'row')} by {by}"
    yield "shared", f"{shared}, {order}" if found.shared_rows else shared
    for name, count, examples in (
        ("A", found.only_in_a, found.examples_only_in_a),
        ("B", found.only_in_b, found.examples_only_in_b),
    ):
        if count:
            some = ", ".join(map(show, examples)) + ", ..." * (count > len(examples))
            yield f"only in {name}", f"{count:,} ({some})"
    if found.largest_error is not None:
        yield "differing rows", f"{found.differing_rows:,}"
        yield "largest error", f"{found.largest_error:.3g}{_at(found.largest_error_at)}"
        yield "lowest cosine", f"{found.lowest_cosine:.9g}{_at(found.lowest_cosine_at)}"
    if found.moved_most and found.cosine_percentiles and found.shared_rows > 1:
        shares = found.cosine_percentiles.items()
        yield (
            "cosine percentiles",
            ", ".join(f"{percent}%: {cosine:.9g}" for percent, cosine in shares),
        )
        yield (
            "moved most",
            ", ".join(f"{show(row.key)} ({row.cosine:.9g})" for row in found.moved_most[:5]),
        )
    for name, only in (("A", found.columns_only_in_a), ("B", found.columns_only_in_b)):
        if only:
            yield f"columns only in {name}", listed(only)
    for name, rows in found.differing_columns.items():
        yield (
            f"column {show(name)}",
            f"differs in {counted(rows, 'row')}{_at(found.differing_columns_at[name])}",
        )
    if None not in found.metric and found.metric[0] != found.metric[1]:
        effect = "alike, as all have length 1" if found.metrics_rank_alike else "differently"
        named = " and ".join(show(metric or "") for metric in found.metric)
        yield "metrics", f"{named}, which rank the rows {effect}"
    if found.recall is not None:
        a, b = found.recall_metrics or ("", "")
        by = "" if a == b == "cosine" else f", by {a}" if a == b else f", A by {a} and B by {b}"
        yield (
            f"recall@{found.recall_top}",
            f"{found.recall:.4f} ({found.recall_queries:,} queries{by})",
        )
    within = f" within {found.tolerance:g}" if found.largest_error else ""
    if found.differing_columns or found.columns_only_in_a or found.columns_only_in_b:
        within += ", but for the other columns (--no-columns)"
    yield "result", f"equal{within}" if found.equal else f"different{_hidden_cause(found)}"


def _hidden_cause(found: Comparison) -> str:
    """A cause that the lines above do not count."""
    if found.dim[0] != found.dim[1]:
        return ": the widths differ, so the values are not compared"
    if not (all(found.has_keys) or found.differing_rows or found.only_in_a or found.only_in_b):
        return f": the values agree, but only {'A' if found.has_keys[0] else 'B'} has keys"
    return ""


def _at(label: str | None) -> str:
    return "" if label is None else f" (at {show(label)})"
