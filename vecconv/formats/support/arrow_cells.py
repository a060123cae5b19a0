import re
from collections.abc import Sequence
from typing import Any

_LIST = re.compile(rb"\s*(?:\[+([^][]*)\]+|\{([^{}]*)\}|\(([^()]*)\))\s*")
_BARE_LIST = re.compile(rb"\s*[-+.\d][-+.\deE]*[,\s]+[-+.,\deE\s]+")


def is_list_as_text(cells: Sequence[Any]) -> bool:
    """JSON may be kept in a binary column too."""
    raw = [cell.encode() if isinstance(cell, str) else cell for cell in cells]
    lists = (
        text.isascii() and (_LIST.fullmatch(text) or _BARE_LIST.fullmatch(text)) for text in raw
    )
    return 2 * sum(map(bool, lists)) > len(raw)
