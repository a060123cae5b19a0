import os
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vecconv.cli.flags import AsJson
from vecconv.cli.terminal import print_json, say
from vecconv.core.errors import UsageError, VecconvError, harmless
from vecconv.core.limits import MAX_DIM
from vecconv.core.location import Location
from vecconv.core.printing import size_text

if TYPE_CHECKING:
    from vecconv.bench.report import Grid
    from vecconv.bench.results import Cell
    from vecconv.bench.subjects import Subject

_WIDTH = 100
_TRIAL_ROWS = 4_000  # 35 MB of text: far above the fixed costs, and timed in half a minute


def bench(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="A folder of embedding files (default: a temporary, seeded set)."
        ),
    ] = None,
    generate: Annotated[
        bool,
        typer.Option("--generate", help="First write a seeded table to DIR, in six formats."),
    ] = False,
    source: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Generate those files from this table instead."),
    ] = None,
    rows: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Rows to generate (default: 100,000; 4,000 without DIR; all of FILE).",
        ),
    ] = None,
    dim: Annotated[
        int | None,
        typer.Option(metavar="D", min=1, max=MAX_DIM, help="Width to generate (default: 768)."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="R", min=1, help="Runs of each loader.")] = 3,
    peers: Annotated[
        bool, typer.Option("--peers", help="Add gensim, polars, pyarrow and orjson, if installed.")
    ] = False,
    cold: Annotated[
        bool, typer.Option("--cold", help="Drop the file from the page cache before each run.")
    ] = False,
    as_json: AsJson = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw a chart: .png, .svg or .pdf.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace generated files or a chart that exist.")
    ] = False,
) -> None:
    """Time how fast each file in a folder loads, beside the usual methods."""
    from tempfile import TemporaryDirectory

    from vecconv.analysis.plots.output import check_plot
    from vecconv.bench import report
    from vecconv.bench.loaders import loaders_for, missing_peers
    from vecconv.bench.machine import describe_machine, machine_text
    from vecconv.bench.plot import write_plot
    from vecconv.bench.runner import RunSettings, measure
    from vecconv.bench.store import store_loaders

    if as_json and as_markdown:
        raise UsageError("--json and --markdown exclude each other")
    for path in filter(None, (folder, source)):
        Location.input(path)  # which refuses an address
    settings, chart = RunSettings(runs, cold), check_plot(plot, force)
    if folder and (rows or dim) and not (generate or source):
        raise UsageError("--rows and --dim shape a generated set; add --generate")
    if generate and not folder:
        raise UsageError("--generate needs a DIR to write to; without both, a small set is timed")
    results = []
    with nullcontext(folder) if folder else TemporaryDirectory(prefix="vecconv-bench-") as name:
        place = Path(name).expanduser()
        if generate or source or not folder:
            _generate(
                place, source, rows or (None if folder or source else _TRIAL_ROWS), dim, force
            )
        subjects = _subjects(place)
        if peers and (missing := missing_peers()):
            say(f"not installed, so not timed: {', '.join(missing)}")
        for subject in subjects:
            if not folder and subject.format == "vecl":
                continue  # it is none of the article's layouts
            with store_loaders(subject) as more:
                loaders = loaders_for(subject, with_peers=peers) + more
                results.append(measure(subject, loaders, settings, say_run))

    machine = describe_machine()
    notes = [*report.legend(results, settings), machine_text(machine)]
    if as_json:
        print_json(report.as_data(results, settings, machine))
    elif as_markdown:
        for grid in report.grids(results):
            print(*map(harmless, report.markdown(grid)), "", sep="\n")
        print(*(f"- {note}" for note in notes), sep="\n")
    else:
        _print_tables(report.grids(results), notes)
    for remark in report.remarks(results):
        say(f"warning: {remark}")
    if chart:
        write_plot(chart, results, machine_text(machine))
        say(f"wrote {plot}")


def _generate(
    folder: Path, source: Path | None, rows: int | None, dim: int | None, force: bool
) -> None:
    from vecconv.bench import article, datasets

    if source is None:
        dataset = datasets.seeded(rows or article.ROWS, dim or article.DIM)
    elif dim is None:
        dataset = datasets.from_file(source, rows)
    else:
        raise UsageError("--dim does not apply to --source, which has its own width")
    for path in datasets.generate(folder, dataset, overwrite=force):
        say(f"wrote {path} ({size_text(path.stat().st_size)})")


def _subjects(folder: Path) -> "list[Subject]":
    from vecconv.bench.subjects import survey

    quoted = f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))
    if folder.is_file():
        raise UsageError(
            f"{folder} is a file, not a folder; to time its rows in six formats, run: "
            f"vecconv bench DIR --source {quoted}"
        )
    found = survey(folder)
    for reason in found.passed_over:
        say(f"passed over {reason}")
    if not found.subjects:
        problem = "holds no embedding files" if folder.exists() else "does not exist"
        raise VecconvError(
            f"{folder} {problem}; to write a set there (3.5 GB, or less with --rows 5000), run: "
            f"vecconv bench {quoted} --generate"
        )
    return found.subjects


def say_run(subject: "Subject", cell: "Cell") -> None:
    from vecconv.bench.report import seconds_text

    result = seconds_text(cell.samples[-1].seconds) if cell.status == "ok" else cell.status
    say(f"{subject.path.name}: {cell.loader.name}: {result}")


def _print_tables(grids: "list[Grid]", notes: list[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(markup=False, highlight=False, emoji=False)
    console.width = min(console.width, _WIDTH) if console.is_terminal else _WIDTH
    for grid in grids:
        if console.width < _WIDTH:
            grid = grid.without("MB/s")  # it follows from the size and the time
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
        for column, heading in enumerate(grid.headings):
            # Only the file's name gives way, so that no figure is cut.
            table.add_column(
                heading,
                justify="left" if column < grid.labels else "right",
                overflow="fold",
                no_wrap=column > 0,
            )
        for row in grid.rows:
            table.add_row(
                *(
                    Text.assemble(harmless(main), (f"\n{aside}" if aside else "", "dim"))
                    for main, aside in row
                )
            )
        console.print(table)
        console.print()
    console.print(*notes, sep="\n")
