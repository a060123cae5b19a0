import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "measure_store.py"


def test_every_job_is_measured_and_gives_the_right_answer():
    command = [sys.executable, SCRIPT, "--scale", "0.001", "--runs", "1"]
    done = subprocess.run(command, capture_output=True, text=True)
    lines = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("|")]
    assert [cells[4][-1] for cells in lines[2:]] == ["x"] * 5, done.stderr
    assert done.returncode == ("missed" in done.stdout)
