from collections.abc import Iterator

from vecconv.analysis.evaluation import Evaluated, Evaluation
from vecconv.core.printing import aligned


def text(report: Evaluation) -> str:
    lines = zip(*map(_column, report.tables), strict=True)
    return aligned([(line[0][0], *(cell for _, cell in line)) for line in lines])


def _column(table: Evaluated) -> Iterator[tuple[str, str]]:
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
