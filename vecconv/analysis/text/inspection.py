from collections.abc import Iterator
from typing import TYPE_CHECKING

from vecconv.analysis.inspection import Inspection
from vecconv.core.errors import counted, show
from vecconv.core.printing import aligned, fits_terminal, size_text

if TYPE_CHECKING:
    from vecconv.analysis.checking import Health
    from vecconv.analysis.geometry import Spread

_Block = list[tuple[str, ...]]
_VALUES_BESIDE_TEXT = 3


def text(found: Inspection) -> str:
    blocks = _collections(found) if found.collections else _table(found)
    return "\n\n".join(aligned(block) for block in blocks if block)


def _table(found: Inspection) -> Iterator[_Block]:
    yield _facts(found)
    yield _first_rows(found)
    if found.check:
        yield from _health(found.check, found.has_keys)
    if own := found.model_check:
        sample, share = counted(own.sampled_rows, "sampled row"), own.wrong_rows / own.sampled_rows
        verdict = f"{own.wrong_rows:,} of {sample} ({share:.1%}) are not its vectors of their texts"
        yield [("model", f"{own.model}: {verdict}"), *(("", row) for row in own.first_wrong)]


def _collections(found: Inspection) -> Iterator[_Block]:
    yield [("file", found.file), ("format", found.format)]
    lines: _Block = [("collection", "rows", "dim", "metric", "framework")]
    for its in found.collections:
        counts = ("" if n is None else f"{n:,}" for n in (its.rows, its.dim))
        lines.append((its.name, *counts, its.metric or "", its.error or its.framework or ""))
    yield lines


def _facts(found: Inspection) -> _Block:
    wording = {
        "header": "{:,} (from the header)",
        "estimate": "about {:,} (estimated from the size)",
    }
    if found.collection is not None:
        wording = {"estimate": "about {:,} (the database's estimate)"}
    rows = wording.get(found.rows_from, "{:,}")
    facts = {
        "source" if found.format == "memory" else "file": found.file,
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
    return [*((name, fact) for name, fact in facts.items() if fact), *metadata]


def _first_rows(found: Inspection) -> _Block:
    """With as many values, and then as much of the texts, as fit the terminal."""
    most = len(found.first_values[0]) if found.first_values else 0
    most = min(most, _VALUES_BESIDE_TEXT) if found.first_texts else most
    ways = [(values, 40) for values in range(most, 1, -1)] + [(1, 40), (1, 20), (1, 10)]
    blocks = [_rows(found, *way) for way in ways]
    return next(filter(fits_terminal, blocks), blocks[-1])


def _rows(found: Inspection, values: int, letters: int) -> _Block:
    lines: _Block = []
    for row, first in enumerate(found.first_values):
        label = show(found.first_keys[row]) if found.first_keys else str(row)
        cells = [
            label,
            *(f"{value: }" for value in first[:values]),
            *["..."] * (found.dim > values),
        ]
        if found.first_texts:
            cells.append("" if (own := found.first_texts[row]) is None else show(own, letters))
        lines.append(tuple(cells))
    return lines


def _spread_lines(spread: "Spread") -> _Block:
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


def _health(health: "Health", has_keys: bool) -> Iterator[_Block]:
    counts = {"duplicate_keys": "duplicate keys", "odd_keys": "odd keys"} if has_keys else {}
    counts |= {
        "nonfinite_rows": "rows with NaN or infinity",
        "zero_rows": "zero rows",
        "repeated_rows": "repeated rows",
    }
    damage = counted(health.damaged_rows, "row") if health.damaged_rows else "none found"
    lines: _Block = [("damage", damage)]
    for name, label in counts.items():
        example = f" (first: {health.examples[name]})" if name in health.examples else ""
        lines.append((label, f"{getattr(health, name):,}{example}"))
    lines.append(("normalised", "yes" if health.normalized else "no"))
    yield lines + (_spread_lines(health.spread) if health.spread else [])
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
        yield [("norm", "rows", ""), *bars]
