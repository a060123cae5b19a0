"""The names of temporary collections, and the warning about those left behind."""

import os
import re
from collections.abc import Iterable

from vecconv.core.errors import listed
from vecconv.core.notes import Notes
from vecconv.stores.support.documents.lock import MARKER

_TEMPORARY = re.compile(r"vecconv[-_][0-9a-f]{12}([-_]old)?")


def temporary_name() -> str:
    return f"vecconv-{os.urandom(6).hex()}"


def is_temporary(name: str) -> bool:
    return bool(_TEMPORARY.fullmatch(name) or MARKER.fullmatch(name))


def warn_of_leftovers(names: Iterable[str], notes: Notes) -> None:
    if left := sorted(filter(_TEMPORARY.fullmatch, names)):
        notes.warn(
            f"has the temporary collections {listed(left)}, from a run that was killed or is still "
            "going; --collection reads one, and the database's own client deletes it"
        )
