from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from vecconv.cli.flags import AsJson, SourceFormat, with_flags
from vecconv.cli.get import require_row
from vecconv.cli.shown_columns import Show, ShownColumns
from vecconv.cli.terminal import print_json, say
from vecconv.core.analysis_options import AskOptions
from vecconv.core.errors import UsageError, counted, harmless
from vecconv.core.options import ReadOptions
from vecconv.core.urls import shown

if TYPE_CHECKING:
    from vecconv.api.table import Table

Found = list[tuple[int, float]]


@with_flags
def similar(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Any table; vecl opens at once.")],
    query: Annotated[str | None, typer.Argument(metavar="[KEY]", help="The query's key.")] = None,
    ask: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The query in words, for the table's model.")
    ] = None,
    where: Annotated[
        str | None, typer.Option(metavar="SQL", help="Find only rows for which this is true.")
    ] = None,
    row: Annotated[
        int | None, typer.Option(metavar="I", min=0, help="The query by row number, from 0.")
    ] = None,
    plus: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Add this key's unit vector; may be repeated."),
    ] = None,
    minus: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Subtract this key's unit vector; may be repeated."),
    ] = None,
    queries: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Search for each row of a table of vectors or texts."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="For --queries: write the row numbers, as in gt.ivecs."),
    ] = None,
    target_format: Annotated[
        str | None,
        typer.Option("--to", metavar="FORMAT", help="The format of --out (default: by its name)."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--force", help="Replace an existing --out.")] = False,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many to show.")] = 10,
    metric: Annotated[
        Literal["cosine", "dot", "l2", "hamming"] | None,
        typer.Option(
            metavar="cosine|dot|l2|hamming",
            help="The score (default: the table's own, else cosine, or hamming for packed bits).",
        ),
    ] = None,
    source_format: SourceFormat = None,
    as_json: AsJson = False,
    show: Show = None,
    *,
    asking: AskOptions,
    read: ReadOptions,
) -> None:
    """Print a key's nearest neighbours, by exact search: a line each of key, TAB and score."""
    from vecconv.api.open import run_open
    from vecconv.api.searching import RowNumber, closest

    ways = [query is not None or bool(plus or minus), row is not None, queries is not None]
    if sum(ways) + (ask is not None) != 1:
        raise UsageError(
            "name one KEY, with any --plus and --minus; or pass --ask TEXT, --row I or --queries"
        )
    if asking != AskOptions() and ask is None and queries is None:
        raise UsageError("--embed, --prompt and --map apply to --ask and --queries")
    if (out is not None and queries is None) or (out is None and (overwrite or target_format)):
        raise UsageError("--out applies to --queries, and --to and --force apply to --out")
    if out is not None and (as_json or show):
        raise UsageError("--json and --show are for what is printed, so they exclude --out")
    if file == queries == "-":
        raise UsageError("stdin can give the table or the queries, but not both")

    def opened(columns: bool) -> "Table":
        table = run_open(file, source_format, read, columns=columns or where is not None)
        return table._among(where)

    if queries is not None and out is not None:
        from vecconv.api.neighbour_files import plan_output, write_neighbours

        target = plan_output(out, target_format, overwrite, [file, queries])
        table = opened(columns=False)
        used = table._metric(metric)
        report = write_neighbours(
            target, table, _queries(queries, table, read, asking)[0], top, used
        )
        say(
            f"wrote {report.target} ({report.target_format}): {counted(report.rows, 'row')} of the "
            f"{report.dim:,} nearest by {used}, as row numbers from 0"
            + (f"; the queries' keys in {report.keys_file}" if report.keys_file else "")
        )
        return
    table = opened(columns=bool(show) or ask is not None)
    rows, are_texts = (None, False) if queries is None else _queries(queries, table, read, asking)
    if show is None and (ask is not None or are_texts):
        table = opened(columns=True) if are_texts and where is None and file != "-" else table
        show = table._schema.text_name if table._schema.text_name in table.columns else None
    printer = _Printer(table, ShownColumns(table, show, file), as_json)
    if rows is not None:
        printer.print_each(rows, top, table._metric(metric))
        return
    if ask is not None:
        (vector,) = table._embedded([ask], **vars(asking))
        printer.print_one(closest(table, (vector, None, None), top, metric))
        return
    if row is not None:
        require_row(table, row, file)
    terms = (query if row is None else RowNumber(row)), plus, minus
    printer.print_one(closest(table, terms, top, metric))


def _queries(
    file: str, table: "Table", read: ReadOptions, asking: AskOptions
) -> tuple["Table", bool]:
    """Also whether they were texts."""
    from vecconv.api.query_file import QueryTexts, read_queries
    from vecconv.api.table import Table
    from vecconv.core.batch import Schema
    from vecconv.reading.collect import Contents

    found = read_queries(file, read, asking != AskOptions())
    if not isinstance(found, QueryTexts):
        return found, False
    vectors = table._embedded(found.texts, **vars(asking))
    schema = Schema(vectors.shape[1], vectors.dtype, found.keys is not None, len(vectors), True)
    return Table(shown(file), Contents(schema, vectors, found.keys, {})), True


class _Printer:
    def __init__(self, table: "Table", shown: ShownColumns, as_json: bool) -> None:
        self._table, self._shown, self._as_json = table, shown, as_json

    def print_one(self, found: Found) -> None:
        if self._as_json:
            print_json(self._objects(found))
        else:
            self._print_lines(found)

    def print_each(self, queries: "Table", top: int, metric: str) -> None:
        from vecconv.api.searching import searches

        answers = []
        for here, group in searches(self._table, queries, top, metric):
            for line in range(len(group.rows)):
                row, found = here.start + line, group.pairs(line)
                label = row if queries.keys is None else queries.keys[row]
                if self._as_json:
                    answers.append({"query": label, "neighbours": self._objects(found)})
                else:
                    self._print_lines(found, harmless(str(label)))
        if self._as_json:
            print_json(answers)

    def _objects(self, found: Found) -> list[dict[str, Any]]:
        return [self._shown.beside({"key": self._key(at), "score": s}, at) for at, s in found]

    def _print_lines(self, found: Found, *lead: str) -> None:
        for at, score in found:
            key = harmless(str(self._key(at)))
            print(*lead, key, f"{score:.6g}", *self._shown.cells(at), sep="\t")

    def _key(self, row: int) -> str | int:
        return row if self._table.keys is None else self._table.keys[row]
