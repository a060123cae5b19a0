"""What Chroma holds, and how its folders are told."""

import re
from contextlib import ExitStack, closing
from pathlib import Path

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.store import Database
from vecconv.stores.support.documents.store import DocumentStore

CATALOG = "chroma.sqlite3"
COPY_PREFIX = f".{CATALOG}."
"""Of a writer's lock and its working copy, inside the folder."""


class Chroma(DocumentStore):
    name = "chroma"
    description = "Chroma: a folder, or a server at chroma://HOST:PORT"
    schemes = ("chroma",)
    shortest_name, longest_name = 3, 510
    odd_in_names = r"[^A-Za-z0-9._-]|(?<=\.)\."
    metric_for_unit_rows = "dot"  # which gives the scores of cosine, and keeps every bit
    merges = True
    options = frozenset({"key", "key_name", "vector_name"})

    def held_name(self, name: str) -> str:
        """It has a letter or a digit at each end, and is no IP address."""
        name = name.replace(".", "_") if re.fullmatch(r"(\d+\.){3}\d+", name) else name
        return re.sub(r"^(?=[._-])|(?<=[._-])$", "0", super().held_name(name))

    def recognises(self, path: Path, head: bytes) -> bool:
        return path.name == CATALOG if head else (path / CATALOG).is_file()

    def connect(self, location: Location, notes: Notes, writes: bool) -> Database:
        if location.is_remote:
            from vecconv.stores.chroma.client import server_client
            from vecconv.stores.chroma.writing import ChromaServer

            return ChromaServer(server_client(location, writes), notes)
        path = location.resolved().path
        path = path.parent if path.name == CATALOG and path.is_file() else path
        if not (writes and any(path.glob(f"{COPY_PREFIX}*"))):  # it was empty, and a run began
            self.check_folder(path, notes, writes)
        if not writes:
            from vecconv.stores.chroma.folder_reading import FolderFiles

            with ExitStack() as stack:
                files = stack.enter_context(closing(FolderFiles(path, notes)))
                if files.is_known():
                    stack.pop_all()
                    return files
        from vecconv.stores.chroma.folder import ChromaFolder
        from vecconv.stores.chroma.folder_writing import WritableFolder

        return (WritableFolder if writes else ChromaFolder)(path, notes)

    def tolerance(self, metric: str, location: Location) -> float:
        """Under cosine it keeps a unit vector and a length, and gives back their product."""
        return 2.0**-22 if metric == "cosine" else 0.0
