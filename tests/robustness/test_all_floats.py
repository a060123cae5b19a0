import subprocess
import sys
from pathlib import Path

from tests.support import posix_only


@posix_only
def test_a_thin_slice_of_the_exhaustive_check():
    script = Path(__file__).parents[2] / "scripts/check_all_floats.py"
    arguments = [sys.executable, script, "--every", "20011", "--halfway", "1000"]
    said = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    assert "portable: 0 wrong near halfway, 0 wrong round trips" in said
