from collections.abc import Iterator

from vecconv.analysis.shrink_ways import RESCORED
from vecconv.analysis.shrinking import Shrinking
from vecconv.core.errors import harmless
from vecconv.core.printing import aligned, size_text
from vecconv.stores.registry import all_stores


def text(found: Shrinking) -> str:
    heading = "way", "bytes a row", "size", "recall@10", "flags for convert"
    sample = f"of its own rows, chosen with --seed {found.seed}"
    queries = harmless(f"from {found.queries_from}") if found.queries_from else sample
    return (
        f"{aligned([heading, *_rows(found)])}\n\n"
        f"Recall is by {found.metric}, for {found.queries:,} queries {queries}.\n"
        f"Rescoring puts the {RESCORED} nearest in order by the full vectors, which you must keep."
        "\nThe int8 line has a scale for each row, as .vecl and .safetensors do."
    ) + "".join(f"\n{line}" for line in _limits_of_databases(found))


def _limits_of_databases(found: Shrinking) -> Iterator[str]:
    for way in (way for way in found.ways if way.not_for):
        some = f"these databases: {', '.join(way.not_for)}"
        where = "any database" if len(way.not_for) == len(all_stores()) else some
        yield f"convert cannot write {way.name} to {where}."


def _rows(found: Shrinking) -> Iterator[tuple[str, ...]]:
    whole = size_text(found.rows * found.bytes_per_row)
    yield f"{found.dtype}, as it is", f"{found.bytes_per_row:,}", whole, "1.000", ""
    for way in found.ways:
        sizes, flags = (f"{way.bytes_per_row:,}", size_text(way.size)), " ".join(way.flags)
        yield way.name, *sizes, f"{way.recall:.3f}", flags
        if way.rescored_recall is not None:
            yield f"{way.name}, rescored", *sizes, f"{way.rescored_recall:.3f}", flags
