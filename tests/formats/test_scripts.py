import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_page_of_formats_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "write_format_table.py"))["page"]()
    found = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    assert found == page, "run scripts/write_format_table.py"
    links = set(re.findall(r"\]\((.+?)\)", page))
    assert links
    assert all((ROOT / "docs" / link.partition("#")[0]).is_file() for link in links)
