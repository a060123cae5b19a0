"""The keys of `--select`. Each one's place is its id in an embedding layer, so none may shift."""

from vecconv.core.errors import UsageError, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.support.vocabulary import read_keys

_REMEDY = "--pad '<pad>' puts a row of zeros there, and keeps the numbering"


def read_wanted(source: Source, read: ReadOptions, pad: str | None) -> list[str]:
    def first_key() -> str:
        if pad is None:
            raise source.error(f"its ids start at 1, so no token has row 0; {_REMEDY}")
        return pad

    lines = list(read_keys(source, read, first_key))
    # A vocabulary's empty token has an id, and leaving it out would shift every later row.
    if source.filename.lower().endswith(".json") and lines:
        return lines
    if not any(lines):
        raise UsageError(f"{source.name} lists no keys for --select")
    if not lines[0] and pad is None:
        problem = "is blank, and leaving it out would move every key up a row"
        raise source.error(f"{problem}; {_REMEDY}, or else delete the line", "line 1")
    lines[0] = lines[0] or pad or ""
    wanted = [lines[0], *filter(None, lines[1:])]
    if lines[: len(wanted)] != wanted:
        source.notes.warn(
            f"blank lines are no keys, and get no rows (line {lines.index('', 1) + 1})"
        )
    return wanted


def require_pad(wanted: list[str], pad: str | None) -> None:
    if pad is not None and pad not in wanted:
        first = f", such as the first, {show(wanted[0])}" if wanted else ""
        raise UsageError(
            f"--pad {show(pad)} is not among the selected keys, and a new row would shift their "
            f"numbers; add it to the list, or name one of them{first}"
        )
