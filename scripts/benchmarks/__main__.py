"""Measure vecconv beside other libraries, record every sample, and write the pages from that.

Each section replaces its own part of the results file. Run it with nothing else running.
The exit status is 1 if a loader failed or gave another answer than vecconv.
"""

import argparse
import json
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import vecconv
from scripts.benchmarks import pages
from scripts.benchmarks.comparing import Bench
from vecconv.bench.machine import describe_machine

SECTIONS = (
    *("layouts", "rows", "shapes", "formats", "parquet", "everyday", "pickles", "store"),
    *("databases", "chroma_folder", "sync", "frameworks", "embed", "search", "steps"),
    *("shards", "small_shards", "fit"),
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the row counts")
    parser.add_argument("--folder", type=Path, help="for the generated files (default: TMPDIR)")
    parser.add_argument("--results", type=Path, help="record there, and leave the pages alone")
    parser.add_argument("--pages", action="store_true", help="only write the pages again")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    if given.scale <= 0 or given.runs < 1 or (given.scale != 1 and not given.results):
        parser.error("--runs must be 1 or more; a --scale must be above 0, and needs --results")
    warnings.simplefilter("ignore", vecconv.VecconvWarning)
    path, went_wrong = given.results or pages.RESULTS, False
    results = json.loads(path.read_text("utf-8")) if path.exists() else {}
    for name in () if given.pages else given.sections or SECTIONS:
        with tempfile.TemporaryDirectory(dir=given.folder) as folder:
            bench = Bench(Path(folder), given.scale, given.runs, draws=not given.results)
            import_module(f"scripts.benchmarks.{name}").measure(bench)
        results[name] = {"machine": describe_machine(), "tables": bench.tables}
        path.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", "utf-8")
        for table in bench.tables.values():
            print("", *pages.table_lines(table), sep="\n", flush=True)
        went_wrong |= bench.went_wrong
    if not given.results:
        for page, text in pages.written(results).items():
            page.write_text(text, "utf-8")
    return int(went_wrong)


if __name__ == "__main__":
    sys.exit(main())
