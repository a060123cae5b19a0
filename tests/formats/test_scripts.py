import re
import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_page_of_formats_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "write_format_table.py"))["page"]()
    found = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    assert found == page, "run scripts/write_format_table.py"
    links = set(re.findall(r"\]\((.+?)\)", page))
    assert links
    assert all((ROOT / "docs" / link).is_file() for link in links)


def test_each_kind_of_job_is_measured(tmp_path):
    flags = ["--rows", "20", "--dim", "8", "--runs", "1", "--only", "npz,vec.gz,csv"]
    command = [sys.executable, ROOT / "scripts" / "measure_formats.py", tmp_path, *flags]
    done = subprocess.run(command, capture_output=True, text=True)
    rows = [line.split(" | ") for line in done.stdout.splitlines()[2:5]]
    assert [row[0] for row in rows] == ["| convert .npz", "| load .vec.gz", "| load .csv"]
    assert all(re.fullmatch(r"[\d.]+x", row[4]) for row in rows), done.stderr
    assert not list(tmp_path.iterdir())
