"""A format from another package, installed by pip and found by its entry point."""

import os
import subprocess
import sys

import pytest

from tests.docs.runner import blocks
from tests.support import WORD2VEC, command

GUIDE = {language: code for _, language, code in blocks("docs/contributing.md")}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment in which the guide's example is installed, beside a broken plugin."""
    package, site = tmp_path_factory.mktemp("package"), tmp_path_factory.mktemp("site")
    (package / "hexvec.py").write_text(GUIDE["python"])
    (package / "pyproject.toml").write_text(GUIDE["toml"] + 'broken = "hexvec:Missing"\n')
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.run(
        [sys.executable, "-m", "pip", *install, package], check=True, capture_output=True
    )
    return {**os.environ, "PYTHONPATH": str(site)}


def test_it_is_listed_written_detected_and_read(installed, file, tmp_path):
    assert b"hexvec" in command("formats", env=installed).stdout
    assert command("convert", file(WORD2VEC), tmp_path / "a.hex", env=installed).returncode == 0
    assert (tmp_path / "a.hex").read_bytes().startswith(b"HEXVEC 3\n0000003f")
    back = command("convert", tmp_path / "a.hex", "-", "--to", "word2vec", env=installed)
    assert back.stdout == WORD2VEC.encode()
    assert b"warning: the format plugin hexvec:Missing was not loaded" in back.stderr
