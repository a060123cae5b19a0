"""The file that marks a folder for as long as some of its shards may be missing or out of date."""

import json
from collections.abc import Iterable

from vecconv.core.errors import VecconvError, counted
from vecconv.core.notes import Notes
from vecconv.reading.folders.names import split_suffix
from vecconv.streams.inputs import open_source
from vecconv.streams.locations import inside, is_web, shown
from vecconv.streams.outputs import write_small
from vecconv.streams.storage import exists, list_folder, make_folder, remove

_MARK = ".vecconv-unfinished"


def mark_unfinished(folder: str, coming: Iterable[str] = ()) -> None:
    """The mark lists the shards to come, so that another conversion cannot clear it."""
    stems = _awaited(folder) | {split_suffix(name)[0] for name in coming}
    make_folder(folder)
    write_small(inside(folder, _MARK), "\n".join(map(json.dumps, sorted(stems))).encode())


def mark_finished(folder: str, notes: Notes) -> None:
    mark = inside(folder, _MARK)
    if missing := _awaited(folder) - {split_suffix(name)[0] for name in list_folder(folder)}:
        notes.about(shown(folder)).warn(
            f"still lacks {counted(len(missing), 'shard')} of another conversion (first: "
            f"{min(missing)}); finish that, or delete {shown(mark)} to do without"
        )
    elif exists(mark):
        remove(mark)


def refuse_unfinished(folder: str) -> None:
    if not is_web(folder) and exists(inside(folder, _MARK)):
        raise VecconvError(
            f"{shown(folder)}: a conversion into this folder has not finished, so shards "
            "may be missing; finish it, or pass --ignore-count to read what is there"
        )


def _awaited(folder: str) -> set[str]:
    if not exists(mark := inside(folder, _MARK)):
        return set()
    with open_source(mark, Notes(shown(mark))) as source:
        try:
            return {str(json.loads(line)) for line in source.open().read().splitlines()}
        except ValueError:
            raise source.error("this file is damaged; delete it and convert again") from None
