import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "measure_targets.py"


def test_every_target_is_measured(tmp_path):
    pytest.importorskip("polars")
    pytest.importorskip("gensim")
    flags = ["--rows", "20", "--dim", "8", "--runs", "1", "--only-targets"]
    command = [sys.executable, SCRIPT, tmp_path / "set", *flags, "--json", tmp_path / "out.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "| write text | polars" in done.stdout, done.stderr
    data = json.loads((tmp_path / "out.json").read_text())
    assert all(entry["speedup"] for entry in data["speed"])
    assert {c["status"] for row in data["rows"] for c in row["loaders"].values()} == {"ok"}
    assert done.returncode == (not all(entry["met"] for entry in data["speed"] + data["memory"]))
