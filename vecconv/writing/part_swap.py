"""Putting new parts in the place of the old, so that an interrupt or a kill loses neither.

The new parts are written to a hidden folder. A journal there then says that they are complete,
and from that moment the swap only goes forward: it can be run again until it has finished.
"""

import json
import re
from dataclasses import asdict, dataclass

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.report import Report
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.folders.unfinished import mark_finished, mark_unfinished
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import write_small
from vecconv.streams.side_files import ENDINGS
from vecconv.streams.storage import exists, list_folder, move, remove, remove_folder, sync_names

_JOURNAL = "complete.json"


@dataclass(frozen=True)
class PartSwap:
    location: Location
    """The name that the parts are numbered after."""
    notes: Notes

    @property
    def waiting(self) -> Location:
        return self.location.folder.child(f".vecconv-{self.location.filename}.parts")

    def old_parts(self) -> list[str]:
        """Each comes before its side files."""
        stem, suffix = map(re.escape, split_suffix(self.location.filename))
        endings = "|".join(map(re.escape, ENDINGS))
        part = re.compile(rf"{stem}-[0-9]{{5,}}{suffix}({endings})?")
        return list(filter(part.fullmatch, sorted(_names_in(self.location.folder))))

    def declare_complete(self, report: Report, durable: bool) -> None:
        journal = {"names": sorted(_names_in(self.waiting)), "report": asdict(report)}
        write_small(self.waiting.child(_JOURNAL), json.dumps(journal).encode(), durable=durable)

    def finish(self) -> Report | None:
        """The report of the parts that took their places. Incomplete ones are removed instead."""
        folder, left = self.location.folder, _names_in(self.waiting)
        if _JOURNAL not in left:
            remove_folder(self.waiting)
            return None
        with open_source(self.waiting.child(_JOURNAL)) as source:
            try:
                journal = json.load(source.open())
                report, moved = Report(**journal["report"]), set(journal["names"]) - left
            except (ValueError, KeyError, TypeError):
                raise source.error("this file is damaged; delete it and convert again") from None
        old = [name for name in self.old_parts() if name not in moved]
        mark_unfinished(folder, durable=bool(old))
        # A longer table's last parts would be taken for more rows of this one.
        for name in old:
            remove(folder.child(name))
        for name in sorted(left - {_JOURNAL}, reverse=True):
            move(self.waiting.child(name), folder.child(name))
        if old:
            sync_names(folder)
        mark_finished(folder, self.notes)
        remove_folder(self.waiting)
        return report


def _names_in(folder: Location) -> set[str]:
    return set(list_folder(folder)) if exists(folder) else set()
