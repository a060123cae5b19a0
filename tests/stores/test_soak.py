"""A few seeded rounds of the soak. Wherever a kill lands, the promises are the same."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import posix_only

SCRIPT = Path(__file__).parents[2] / "scripts/soak_stores.py"


@posix_only
@pytest.mark.timeout(300)
def test_a_short_soak():
    command = [sys.executable, SCRIPT, "--rounds", "4", "--rows", "40", "sqlite", "qdrantserver"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    if "kill" not in ended.stdout:
        pytest.skip(ended.stdout)
