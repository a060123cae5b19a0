"""The facts that hold for any store of schemaless rows."""

from pathlib import Path
from typing import Any

from vecconv.core.errors import UsageError
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Store


class DocumentStore(Store):
    keys = "required"
    takes_late_columns = True

    def stored_cell(self, value: Any) -> Any:
        from vecconv.stores.support.documents.cells import in_json_types

        return in_json_types(value)

    def has_transactions(self, location: Location) -> bool:
        return not location.is_remote

    def check_folder(self, path: Path, notes: Notes, writes: bool) -> None:
        """Refuse a path that is no such database, unless one can be made there."""
        if self.recognises(path, b""):
            return
        if not writes:
            raise notes.error(f"is no folder of a {self.name} database")
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UsageError(
                f"{notes.name} is there already, and is no {self.name} database; "
                "write to a new or empty folder"
            )
