"""The command that adds an extra to this installation, whichever tool made it.

No command names `vecconv` alone: on PyPI, that would be somebody else's package.
"""

import json
import os
import re
import shlex
import sys
import tomllib
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit


def command_for_extra(extra: str) -> str:
    for installed in distributions(name="vecconv"):
        if requirements := _requirements(installed, extra):
            return _as_uv_tool(installed, extra) or command_for(requirements)
    return f"pip install {_joined([f'.[{extra}]'])}, in its clone"


def command_for(requirements: list[str]) -> str:
    """It leaves vecconv itself alone, so it needs neither its source nor a compiler."""
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return _joined(["pipx", "inject", Path(sys.prefix).name, *requirements])
    installers = (installed.read_text("INSTALLER") for installed in distributions(name="vecconv"))
    if "uv" in map(str.strip, filter(None, installers)):
        return _joined(["uv", "pip", "install", "--python", sys.executable, *requirements])
    return _joined([sys.executable, "-m", "pip", "install", *requirements])


def _requirements(installed: Distribution, extra: str) -> list[str]:
    found = []
    for line in installed.requires or ():
        requirement, _, marker = map(str.strip, line.partition(";"))
        wanted = dict(re.findall(r"""(\w+) == ["'](.+?)["']""", marker))
        if wanted.get("extra") == extra and wanted.get("sys_platform") in (None, sys.platform):
            own = re.fullmatch(r"vecconv\[(.+)\]", requirement)
            found += _requirements(installed, own[1]) if own else [requirement]
    return found


def _as_uv_tool(installed: Distribution, extra: str) -> str | None:
    """An upgrade keeps only what `uv tool install` was told, and that replaces the last list."""
    receipt, origin = Path(sys.prefix, "uv-receipt.toml"), installed.read_text("direct_url.json")
    if not (receipt.exists() and origin):
        return None
    asked, *others = tomllib.loads(receipt.read_text("utf-8"))["tool"]["requirements"]
    source = json.loads(origin)
    url = urlsplit(source["url"])
    user = url.netloc.rpartition("@")[0]
    if others or url.query or user not in ("", "git") or "subdirectory" in source:
        return None  # the command would lose a package, or show a secret
    place = source["url"]
    if vcs := source.get("vcs_info"):
        place = "@".join(filter(None, (f"{vcs['vcs']}+{place}", vcs.get("requested_revision"))))
    editable = ["--editable"] if source.get("dir_info", {}).get("editable") else []
    extras = ",".join(sorted({*asked.get("extras", ()), extra}))
    return _joined(["uv", "tool", "install", *editable, f"vecconv[{extras}] @ {place}"])


def _joined(words: list[str]) -> str:
    if os.name != "nt":
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w.:\\-]+", word) else f'"{word}"' for word in words)
