"""A frame saved column by column, whose columns would be taken for vectors."""

import re
from collections import defaultdict

from vecconv.formats.documents.names import says_id
from vecconv.formats.documents.outline import Node

BY_ROWS = "save it by rows, as with pandas' to_json(orient='split')"
_USUAL_COLUMN = re.compile(r"(?:[a-z]{0,2}|dim|col|(?:emb|vec|feat)[a-z]*)[_ ]?\d*", re.I)
_NUMBERED = re.compile(r"(\D*+)(\d{1,7})")


def column_problem(root: Node) -> str | None:
    """Why this document cannot be read, if each of its fields is one place of all the vectors."""
    # The last field may run on past the part of the file that was looked at.
    members = [(name, child) for name, child in root.members if child.end]
    if len({child.count for _, child in members}) != 1:
        return None
    numbers = {name: c for name, c in members if c.is_numbers or c.has_only_numbers}
    others = [child for name, child in members if name not in numbers]
    if any(cell.is_list or cell.is_object for child in others for cell in child.children):
        return None
    names = _value_columns([name for name in numbers if not says_id(name)])
    if len(names) < 2:
        return None
    has_ids = any(says_id(name) and not _has_fractions(child) for name, child in members)
    if not (has_ids or _USUAL_COLUMN.fullmatch(names[0])):
        return None
    is_lists = numbers[names[0]].is_list
    # Without ids, lists under numbered names are as likely to be the vectors of numbered keys.
    if is_lists and not (has_ids and _has_fractions(numbers[names[0]])):
        return None
    return (
        f"the fields {names[0]!r}, {names[1]!r}... seem to be a table's columns, each with one "
        f"value of every vector; {BY_ROWS}"
        + ", or pass --from json if each field is a vector"
        * is_lists
    )


def _has_fractions(node: Node) -> bool:
    return (node.is_numbers or node.has_only_numbers) and b"." in node.head


def _value_columns(names: list[str]) -> list[str]:
    """Those such as `x, y, z`, or numbered without a gap."""
    if set(names) <= set("xyz"):
        return names
    series: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for parts in filter(None, map(_NUMBERED.fullmatch, names)):
        series[parts[1]][int(parts[2])] = parts[0]
    longest = max(series.values(), key=len, default={})
    is_whole = longest and max(longest) - min(longest) == len(longest) - 1
    return list(longest.values()) if is_whole and 2 * len(longest) >= len(names) else []
