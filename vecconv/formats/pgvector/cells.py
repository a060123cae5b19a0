"""The values of the other columns as text that PostgreSQL reads, and what it cannot hold."""

import json
import re
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any

from vecconv.core.batch import Batch
from vecconv.core.column import plain, values_of
from vecconv.core.errors import VecconvError, show
from vecconv.core.notes import Notes
from vecconv.formats.support.json_cells import json_text

_NESTED = (list, tuple, dict)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_JSON_NUL = re.compile(r"(?<!\\)(?:\\\\)*+\\u0000")
_NONFINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def cell_text(value: Any) -> str:
    """The text of a value that is not null, before COPY's escapes."""
    if isinstance(value := plain(value), str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, _NESTED):
        return _finite_json(value) or json.dumps(_as_loaded(value), ensure_ascii=False)
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, date | time):
        return value.isoformat()
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    return _NONFINITE.get(text, text)


def _finite_json(value: Any) -> str | None:
    """JSON with spaces, as jsonb prints it, which keeps a list from being read as the vector."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_as_loaded)
    except ValueError:
        return None


def _as_loaded(value: Any) -> Any:
    return json.loads(json_text(value))


@dataclass(frozen=True)
class CopyCells:
    """One column of a batch, on its way to PostgreSQL."""

    batch: Batch
    name: str
    notes: Notes

    def texts(self, *, is_json: bool = False) -> list[str | None]:
        cells = values_of(self.batch.columns[self.name])
        if set(map(type, cells)) <= {str, type(None)}:
            text = "".join(filter(None, cells))
            is_valid = "\0" not in text and (text.isascii() or not _NOT_TEXT.search(text))
            if is_valid and not (is_json and "\\u0000" in text):
                return cells
        values = enumerate(cells)
        return [None if v is None else self._text(row, plain(v), is_json) for row, v in values]

    def refusal(self, row: int, what: str, remedy: str = "") -> VecconvError:
        return self.notes.error(
            f"the column {show(self.name)} has {what}; {remedy}leave the column out of --keep",
            self.batch.place(row),
        )

    def _text(self, row: int, value: Any, is_json: bool) -> str:
        is_nested = isinstance(value, _NESTED)
        if (text := _finite_json(value) if is_nested else cell_text(value)) is None:
            what = "in which NaN or infinity becomes null, as JSON has neither"
            self.notes.lose(f"the column {show(self.name)} has cells {what}", self.batch.place(row))
            text = cell_text(value)
        odd = _NOT_TEXT.search(text)
        if odd or ((is_nested or is_json) and "\\u0000" in text and _JSON_NUL.search(text)):
            what = "half of a surrogate pair" if odd and odd[0] != "\0" else "a NUL"
            raise self.refusal(row, f"{what}, which PostgreSQL cannot hold", "remove it, or ")
        return text
