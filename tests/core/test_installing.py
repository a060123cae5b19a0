import json
import shlex
import sys
from importlib.metadata import distributions

import pytest

from vecconv.core import installing

METADATA = """\
Name: vecconv
Requires-Dist: numpy>=2.0
Requires-Dist: pyarrow>=22; extra == "parquet"
Requires-Dist: tzdata; sys_platform == "other" and extra == "parquet"
Requires-Dist: pylance>=15; extra == "lance"
Requires-Dist: vecconv[parquet]; extra == "lance"
"""
NEEDED = ["pylance>=15", "pyarrow>=22"]
BY_UV = ["uv", "pip", "install", "--python", sys.executable, *NEEDED]
RECEIPT = {"uv-receipt.toml": '[tool]\nrequirements = [{ name = "vecconv", extras = ["plot"] }]'}
WITH_PLUGIN = {"uv-receipt.toml": '[tool]\nrequirements = [{ name = "vecconv" }, { name = "x" }]'}
GIT = {"url": "https://example.org/v.git", "vcs_info": {"vcs": "git", "requested_revision": "v2"}}
CLONE = {"url": "file:///src/v", "dir_info": {"editable": True}}
TOOL, OURS = ["uv", "tool", "install"], "vecconv[lance,plot] @ "


@pytest.mark.parametrize(
    ("installer", "files", "origin", "expected"),
    [
        ("pip", {}, GIT, [sys.executable, "-m", "pip", "install", *NEEDED]),
        ("uv", {}, GIT, BY_UV),
        ("uv", {"pipx_metadata.json": "{}"}, GIT, ["pipx", "inject", "env", *NEEDED]),
        ("uv", RECEIPT, GIT, [*TOOL, OURS + "git+https://example.org/v.git@v2"]),
        ("uv", RECEIPT, CLONE, [*TOOL, "--editable", OURS + "file:///src/v"]),
        ("uv", RECEIPT, GIT | {"url": "https://token@example.org/v.git"}, BY_UV),
        ("uv", RECEIPT, {"url": "https://example.org/v.whl?signature=s"}, BY_UV),
        ("uv", RECEIPT, None, BY_UV),
        ("uv", WITH_PLUGIN, GIT, BY_UV),
    ],
)
def test_the_command_suits_the_installation(
    installer, files, origin, expected, tmp_path, monkeypatch
):
    (info := tmp_path / "env" / "vecconv-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(METADATA)
    (info / "INSTALLER").write_text(installer + "\n")
    (info / "direct_url.json").write_text(json.dumps(origin) if origin else "")
    for name, text in files.items():
        (info.parent / name).write_text(text)
    monkeypatch.setattr(sys, "prefix", str(info.parent))
    found = list(distributions(path=[str(info.parent)]))
    monkeypatch.setattr(installing, "distributions", lambda name: found)
    assert shlex.split(installing.command_for_extra("lance")) == expected
    assert "in its clone" in installing.command_for_extra("unknown")
