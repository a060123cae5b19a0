"""Finds the examples of a page, and runs them from top to bottom in the current folder.

An example is a Python block, or a `vecconv` command in a shell block or an indented one. A command
must end with the status 0, or with the one that its comment states, as in `# exit 1`. After a
command that starts with `$`, the block shows its output, of which `...` leaves out a line's rest.
A `pycon` block shows its results too, as in a doctest.
The inputs that an example names are made by `samples.py`. No example may reach a server but ours.
"""

import doctest
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from tests.docs.samples import make_named_in
from tests.support import any_warnings

ROOT = Path(__file__).parents[2]
_PARTS = re.compile(
    r"^#+ (?P<title>[^\n]*)|^```(?P<language>\w*)\n(?P<code>.*?)^```"
    r"|(?<=\n\n)(?P<indented>(?: {4}[^\n]*\n+)+)",
    re.M | re.S,
)
_POSTGRES = re.compile(r"postgresql(\+\w+)?://[^\s\"']*")


def blocks(page):
    """Each block of code as (its section's title, its language, its text)."""
    title = ""
    for part in _PARTS.finditer((ROOT / page).read_text("utf-8")):
        if part["title"]:
            title = part["title"]
        else:
            yield title, part["language"] or "sh", part["code"] or dedent(part["indented"])


def commands(block):
    """Each command of ours as (its arguments, its status, the lines shown as its output)."""
    lines = block.replace("\\\n", " ").splitlines()
    for number, line in enumerate(lines, 1):
        for command in re.findall(r"(?:^|^\$ |&& )(?:\S*/)?vecconv ((?:(?! && ).)*)", line):
            status = re.search(r"# exit (\d)", command)
            after = "\n".join(["", *lines[number:]]).partition("\n$ ")[0]
            shown = after.splitlines() if line.startswith("$ ") else []
            yield shlex.split(command, comments=True), int(status[1]) if status else 0, shown


def _steady(output):
    """Without times, addresses and Parquet's sizes, which differ between runs or versions."""
    output = re.sub(r"\(parquet, [\d.]+ \w+\)", "(parquet)", output)
    return re.sub(r" in [\d.]+ s\b", " in TIME", _POSTGRES.sub(r"postgresql\1://", output))


def _is_shown(line, printed):
    start, gap, _ = line.partition("...")
    shown, words = start.split(), printed.split()
    words = words[: len(shown)] if gap else words
    return len(shown) == len(words) and all(map(_is_same, shown, words))


def _is_same(shown, word):
    """A model's scores differ in the last digits from one processor to another."""
    if all(re.fullmatch(r"0\.\d{6}", score) for score in (shown, word)):
        return abs(float(shown) - float(word)) < 1e-5
    return shown == word


@dataclass
class Runner:
    cli: object
    postgres: object = None
    """Gives the URL of an empty database, which stands in for any that a page names."""
    stand_ins: dict = field(default_factory=dict)
    """For each other address that a page names, or its start, the one of our server."""
    variables: dict = field(default_factory=dict)
    examples_run: int = 0

    def run(self, page):
        list(self.sections(page))
        assert self.examples_run

    def sections(self, page):
        """Run each section that has code, and yield what its commands printed."""
        sections = {}
        for title, *block in blocks(page):
            sections.setdefault(title, []).append(block)
        for title, its_blocks in sections.items():
            with any_warnings():
                printed = [out for block in its_blocks for out in self._run(*block)]
            yield title, printed

    def _run(self, language, code):
        if language in ("python", "py"):
            exec(self._prepared(code), self.variables)
            self.examples_run += 1
        if language == "pycon":
            self._run_session(self._prepared(code))
        for arguments, wanted, shown in commands(code) if language in ("sh", "console") else ():
            status, out, said = self.cli(*map(self._prepared, arguments))
            assert status == wanted, (arguments, said)
            assert not (wanted and not out), (arguments, said)  # a finding, and not an error
            printed = out + said
            for named, ours in self.stand_ins.items():
                printed = printed.replace(ours, named)
            found = _steady(printed).splitlines()
            for line in map(_steady, filter(str.strip, shown)):
                assert any(_is_shown(line, one) for one in found), f"{line}\nis not in\n{printed}"
            self.examples_run += 1
            yield out

    def _run_session(self, code):
        session, report = doctest.DocTestParser().get_doctest(code, {}, "page", None, 0), []
        session.globs = self.variables
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        result = doctest.DocTestRunner(verbose=False, optionflags=flags).run(
            session, out=report.append, clear_globs=False
        )
        assert not result.failed, "".join(report)
        self.examples_run += result.attempted

    def _prepared(self, text):
        for address in re.findall(r"\w+://\S*|openai:", text):
            assert address.startswith(("postgresql:", *self.stand_ins)), f"no stand-in: {address}"
        make_named_in(text)
        for named, ours in self.stand_ins.items():
            text = text.replace(named, ours)
        return re.sub(r"postgresql://[^\s\"']*", lambda _: self.postgres(), text)
