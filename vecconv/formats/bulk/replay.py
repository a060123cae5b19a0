"""Replaying deletes and updates, so that the rows are those that a server would be left with.

Lines that are undone become blank, so errors still name the lines of the file.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import orjson

from vecconv.core.limits import MAX_ROW_BYTES
from vecconv.core.source import Source
from vecconv.core.temporary import temporary_file

_CHANGE = re.compile(rb'"(?:delete|update)"\s*:\s*\{')
_PIECE_BYTES = 1 << 22

Action = tuple[bytes, int, int]
"""What it does, its line, and its document's line."""


def has_changes(data: Source) -> bool:
    """A stream is judged by its start."""
    if data.size is None:
        return _CHANGE.search(data.peek(_PIECE_BYTES)) is not None
    starts = range(0, data.size, _PIECE_BYTES - 100)
    return any(_CHANGE.search(data.read(start, _PIECE_BYTES)) for start in starts)


def replayed(text: BinaryIO, verb_of: Callable[[bytes], bytes | None]) -> Iterator[bytes]:
    with temporary_file(None) as copy:
        starts, undone = [0], set[int]()
        live: dict[tuple[Any, str], list[Action]] = {}
        waiting = None
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_BYTES), b"")):
            starts.append(starts[-1] + copy.write(line))
            if not line.strip():
                continue
            before, waiting = waiting, None
            if (verb := verb_of(line)) and (key := _key_of(line, verb)):
                if verb == b"delete":
                    undone.update([number], *(action[1:] for action in live.pop(key, ())))
                else:
                    waiting = key, verb, number
            elif before and not verb:
                actions, action = live.setdefault(before[0], []), (*before[1:], number)
                if before[1] == b"index":
                    undone.update(*(old[1:] for old in actions))
                    actions.clear()
                if before[1] == b"create" and actions:  # which a server rejects
                    undone.update(action[1:])
                else:
                    actions.append(action)

        def line_at(number: int) -> bytes:
            copy.seek(starts[number])
            return copy.read(starts[number + 1] - starts[number])

        updates = {actions[0][2]: actions for actions in live.values() if actions[1:]}
        for number in range(len(starts) - 1):
            line = b"\n" if number in undone else line_at(number)
            for verb, *lines in updates.get(number, [])[1:]:
                is_upsert = updates[number][0][0] == verb
                # One that cannot be applied stays, and the reader says what is wrong with it.
                if merged := _updated(line, line_at(lines[1]), is_upsert):
                    line = merged
                    undone.update(lines)
            yield line


def _key_of(line: bytes, verb: bytes) -> tuple[Any, str] | None:
    try:
        parameters = json.loads(line)[verb.decode()]
    except ValueError:
        return None
    key = parameters.get("_id")
    return None if key is None else (str(parameters.get("_index")), str(key))


def _updated(document: bytes, update: bytes, is_upsert: bool) -> bytes | None:
    def merge(old: Any, new: Any) -> Any:
        if type(old) is not dict or type(new) is not dict:
            return new
        return old | {name: merge(old.get(name), value) for name, value in new.items()}

    digits = orjson.Fragment  # numbers stay as they were written
    try:
        old, new = (
            json.loads(line, parse_float=digits, parse_int=digits, parse_constant=digits)
            for line in (document, update)
        )
        if type(old) is not dict or type(new["doc"]) is not dict:
            return None
        change = {"doc": new["doc"]} if is_upsert else new["doc"]
        return orjson.dumps(merge(old, change)) + b"\n"
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
