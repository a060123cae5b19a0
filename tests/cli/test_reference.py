import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_command_reference_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "write_cli_reference.py"))["page"]()
    found = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert found == page, "run scripts/write_cli_reference.py"
