"""The file that marks a folder for as long as some of its shards may be missing or out of date."""

import json
from collections.abc import Iterable

from vecconv.core.errors import VecconvError, counted
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.reading.folders.names import split_suffix
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import write_small
from vecconv.streams.storage import exists, has_marker, list_folder, make_folder, remove

_MARK = ".vecconv-unfinished"


def mark_unfinished(folder: Location, coming: Iterable[str] = (), durable: bool = False) -> None:
    """The mark lists the shards to come, so that another conversion cannot clear it."""
    stems = _awaited(folder) | {split_suffix(name)[0] for name in coming}
    make_folder(folder)
    write_small(
        folder.child(_MARK), "\n".join(map(json.dumps, sorted(stems))).encode(), durable=durable
    )


def mark_finished(folder: Location, notes: Notes) -> None:
    mark = folder.child(_MARK)
    if missing := _awaited(folder) - {split_suffix(name)[0] for name in list_folder(folder)}:
        notes.about(folder.name).warn(
            f"still lacks {counted(len(missing), 'shard')} of another conversion (first: "
            f"{min(missing)}); finish that, or delete {mark.name} to do without"
        )
    elif exists(mark):
        remove(mark)


def refuse_unfinished(folder: Location) -> None:
    if has_marker(folder.child(_MARK)):
        raise VecconvError(
            f"{folder.name}: a conversion into this folder has not finished, so shards "
            "may be missing; finish it with --resume, or pass --ignore-count to read what is there"
        )


def _awaited(folder: Location) -> set[str]:
    if not exists(mark := folder.child(_MARK)):
        return set()
    with open_source(mark) as source:
        try:
            return {str(json.loads(line)) for line in source.open().read().splitlines()}
        except ValueError:
            raise source.error("this file is damaged; delete it and convert again") from None
