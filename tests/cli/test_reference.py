import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_command_reference_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "write_cli_reference.py"))["page"]()
    found = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert found == page, "run scripts/write_cli_reference.py"


def test_the_readme_lists_every_page_and_no_link_is_broken():
    readme, pages = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
    assert [p.name for p in pages if f"(docs/{p.name})" not in readme.read_text("utf-8")] == []
    for page in (readme, *pages):
        for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), (page.name, link)
