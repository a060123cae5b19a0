"""What `vecconv inspect` prints."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from vecconv.analysis.inspection import Inspection
from vecconv.cli.terminal import fits_terminal, print_columns, print_json, size_text
from vecconv.core.errors import counted, show

if TYPE_CHECKING:
    from vecconv.analysis.checking import Health
    from vecconv.analysis.geometry import Spread


def print_inspection(found: Inspection, as_json: bool) -> None:
    if as_json:
        print_json(asdict(found))
        return
    if found.collections:
        _print_collections(found)
        return
    print_columns(_facts(found))
    _print_first_rows(found)
    if found.check:
        _print_health(found.check, found.has_keys)
    if own := found.model_check:
        sample, share = counted(own.sampled_rows, "sampled row"), own.wrong_rows / own.sampled_rows
        verdict = f"{own.wrong_rows:,} of {sample} ({share:.1%}) are not its vectors of their texts"
        print()
        print_columns([("model", f"{own.model}: {verdict}"), *(("", r) for r in own.first_wrong)])


def _print_collections(found: Inspection) -> None:
    print_columns([("file", found.file), ("format", found.format)])
    print()
    lines = [["collection", "rows", "dim", "metric", "framework"]]
    for its in found.collections:
        counts = ("" if n is None else f"{n:,}" for n in (its.rows, its.dim))
        lines.append([its.name, *counts, its.metric or "", its.error or its.framework or ""])
    print_columns(lines)


def _facts(found: Inspection) -> list[tuple[str, str]]:
    wording = {
        "header": "{:,} (from the header)",
        "estimate": "about {:,} (estimated from the size)",
    }
    if found.collection is not None:
        wording = {"estimate": "about {:,} (the database's estimate)"}
    rows = wording.get(found.rows_from, "{:,}")
    facts = {
        "file": found.file,
        "format": found.format,
        "collection": found.collection,
        "framework": found.framework,
        "shards": f"{found.shards:,}" if found.shards > 1 else None,
        "rows": "unknown until all is read" if found.rows is None else rows.format(found.rows),
        "dim": str(found.dim),
        "dtype": found.dtype,
        "metric": found.metric,
        "size": None if found.size is None else size_text(found.size),
        "keys": found.keys_from and f"from {found.keys_from}" if found.has_keys else "none",
        "vectors": found.vectors_from and f"from {found.vectors_from}",
        "text": found.text_from and f"from {found.text_from}",
        "columns": ", ".join(found.columns),
    }
    metadata = [("meta", f"{name}={value[:200]}") for name, value in found.metadata.items()]
    metadata += [("note", remark) for remark in found.remarks]
    return [(name, text) for name, text in facts.items() if text] + metadata


def _print_first_rows(found: Inspection) -> None:
    if not found.first_values:
        return
    shown = len(found.first_values[0])
    while shown > 1 and not fits_terminal(_first_rows(found, shown)):
        shown -= 1
    print()
    print_columns(_first_rows(found, shown))


def _first_rows(found: Inspection, shown: int) -> list[list[str]]:
    numbers = map(str, range(len(found.first_values)))
    labels = map(show, found.first_keys) if found.first_keys else numbers
    more = ["..."] if found.dim > shown else []
    return [
        [label, *(f"{value: }" for value in values[:shown]), *more]
        for label, values in zip(labels, found.first_values, strict=True)
    ]


def _spread_lines(spread: "Spread") -> list[tuple[str, str]]:
    low, high = (spread.cosine_percentiles[percent] for percent in ("5", "95"))
    cosines = f"mean {spread.mean_cosine:.3f}; 90% of pairs from {low:.3f} to {high:.3f}"
    most = counted(spread.components_for_90_percent, "component")
    variance = f"{spread.variance_by_component[0]:.1%} in the first component, 90% in {most}"
    cause = "point nearly the same way" if spread.mean_cosine > 0.9 else "lie nearly on one line"
    return [
        ("random pairs' cosine", f"{cosines} (of {spread.sampled_rows:,} sampled rows)"),
        ("variance", variance if spread.components_for_90_percent else "none"),
        ("collapsed", f"yes: the rows {cause}" if spread.collapsed else "no"),
    ]


def _print_health(health: "Health", has_keys: bool) -> None:
    counts = {"duplicate_keys": "duplicate keys", "odd_keys": "odd keys"} if has_keys else {}
    counts |= {
        "nonfinite_rows": "rows with NaN or infinity",
        "zero_rows": "zero rows",
        "repeated_rows": "repeated rows",
    }
    damage = counted(health.damaged_rows, "row") if health.damaged_rows else "none found"
    lines = [("damage", damage)]
    for name, label in counts.items():
        example = f" (first: {health.examples[name]})" if name in health.examples else ""
        lines.append((label, f"{getattr(health, name):,}{example}"))
    print()
    lines.append(("normalised", "yes" if health.normalized else "no"))
    print_columns(lines + (_spread_lines(health.spread) if health.spread else []))
    if health.norms:
        tallest = max(bin.rows for bin in health.norms)
        bars = [
            (
                f"{bin.low:.5g} to {bin.high:.5g}",
                f"{bin.rows:,}",
                "#" * -(-40 * bin.rows // tallest),
            )
            for bin in health.norms
        ]
        print()
        print_columns([("norm", "rows", ""), *bars])
