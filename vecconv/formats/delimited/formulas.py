"""Text that a spreadsheet would run, and the apostrophe that guards it."""

import re

_START = re.compile(r"'*+\s*+([=+\-@])")
_OPERAND = re.compile(r"""[\s+\-@("'$\[{.]*+\w""")
_QUOTED = re.compile(r"""(["'])(?:(?!\1).)*+\1""", re.DOTALL)
_PROSE = re.compile(r"\w\s++\w")
_CALL_OR_LINK = re.compile(r"\w\(|[|\]][^|\]!]*+!|'!")


def needs_guard(text: str) -> bool:
    """Also true for a formula after apostrophes of its own, so that a guard can be undone."""
    if (start := _START.match(text)) is None:
        return False
    if start[1] == "=" and _OPERAND.match(text, start.end()):
        return True
    rest = _QUOTED.sub("''", text[start.end() :])
    found, prose = _CALL_OR_LINK.search(rest), _PROSE.search(rest)
    return found is not None and (prose is None or found.start() <= prose.start())


def guarded(text: str) -> str:
    return "'" + text if needs_guard(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and needs_guard(text) else text
