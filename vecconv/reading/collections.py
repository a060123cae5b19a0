"""The collections of a database, or of a folder that has a file for each."""

import re
from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from urllib.parse import unquote

from xxhash import xxh3_64_hexdigest

from vecconv.core.context import Context
from vecconv.core.errors import listed, show
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.core.store import Store
from vecconv.frameworks.registry import extended
from vecconv.reading.folders.ignored import is_ignored, is_ignored_folder
from vecconv.reading.inputs import Inputs
from vecconv.reading.resolve import resolve
from vecconv.stores.connection import client_errors, connected
from vecconv.stores.registry import store_at
from vecconv.streams.compression import split_compression
from vecconv.streams.inputs import open_source
from vecconv.streams.storage import is_folder, list_folder

NAME_FILE = ".collection.txt"
"""After a file's stem: it has the name, if that is too long for a file."""
_ODD_IN_FILES = re.compile(r'[\0-\x1f\x7f<>:"/\\|?*%#=\[\]]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_LONGEST_STEM = 160  # bytes, which leaves room for the endings of side files


def is_glob(pattern: str) -> bool:
    return any(sign in pattern for sign in "*?[")


def matching(pattern: str, names: Collection[str]) -> list[str]:
    return [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]


def stem_for(name: str, suffix: str, taken: Collection[str]) -> str:
    """A name for any file system, escaped as in a URL. Those that are `taken` are casefolded."""

    def escaped(found: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in found[0].encode())

    stem = _ODD_IN_FILES.sub(escaped, name)
    if is_ignored(file := stem + suffix) or file.endswith(NAME_FILE) or _DEVICE.match(stem):
        stem = re.sub(r"^\w|\.", escaped, stem)
    if stem.casefold() in taken:
        stem = re.sub(r"(?s).", escaped, name)
    if len(stem.encode()) > _LONGEST_STEM:
        return f"{stem[:32]}-{xxh3_64_hexdigest(name.encode())}"
    return stem


def collections_in(
    location: Location, format_name: str | None, pattern: str, context: Context
) -> dict[str, Location]:
    """Those that match, each with its file or its database. Empty if it is neither."""
    notes = context.notes.about(location.name)
    if store := store_at(location, format_name):
        places = dict.fromkeys(_in_database(store, location, pattern, context), location)
    elif is_folder(location):
        places = _in_folder(location, pattern, context)
    else:
        return {}
    if not (names := matching(pattern, places)) and places and is_glob(pattern):
        raise notes.error(f"has no collection like {show(pattern, 200)}; it has {listed(places)}")
    return {name: places[name] for name in names}


def inputs_for(
    name: str, place: Location, format_name: str | None, options: ReadOptions, context: Context
) -> Inputs:
    inputs = resolve([place], format_name, replace(options, collection=None), context.notes)
    return replace(inputs, options=replace(options, collection=name)) if inputs.store else inputs


def _in_database(store: Store, location: Location, pattern: str, context: Context) -> list[str]:
    with (
        connected(store, location, context.notes.about(location.name), kept=context.kept) as own,
        client_errors(location, "read"),
    ):
        names = (database := extended(own, store, context.notes)).collections()
        if pattern not in names and database.find(pattern):  # as an alias, or in another case
            return [pattern]
        if others := set(matching(pattern, own.tables())) - {*names, *own.collections()}:
            context.notes.remark(f"left out, as they hold no vectors: {listed(sorted(others))}")
    return names


def _in_folder(folder: Location, pattern: str, context: Context) -> dict[str, Location]:
    found: dict[str, Location] = {}
    listing = list_folder(folder)
    if "chroma-embeddings.parquet" in listing:  # which its own reader takes apart
        return {}
    for file, status in sorted(listing.items()):
        plain = split_compression(file)[0]
        stem = file if status.is_folder else plain.rpartition(".")[0] or plain
        is_docstore = file == f"{stem}.pkl" and f"{stem}.faiss" in listing
        if is_ignored(file) or is_ignored_folder(file) or is_docstore or file.endswith(NAME_FILE):
            continue
        name = unquote(stem)
        if stem + NAME_FILE in listing:
            with open_source(folder.child(stem + NAME_FILE)) as source:
                name = source.peek(4096).decode(errors="replace")
        if name in found and matching(pattern, [name]):
            raise context.notes.about(folder.name).error(
                f"{listed([found[name].filename, file])} are both the collection "
                f"{show(name, 200)}; move or rename one"
            )
        found[name] = folder.child(file)
    return found
