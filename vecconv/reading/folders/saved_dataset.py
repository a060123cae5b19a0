"""Folders of Hugging Face's `save_to_disk`. They list their shards, and may hold caches too."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.formats.support.vocabulary import read_json
from vecconv.streams.inputs import open_source
from vecconv.streams.storage import Status

_STATE, _SPLITS = "state.json", "dataset_dict.json"


def saved_entries(folder: Location, entries: Mapping[str, Status]) -> list[str] | None:
    """The shards of a saved dataset in order, or its only split. None for any other folder."""
    match _described(folder, entries, _SPLITS):
        case {"splits": [str(split)]}:
            return _present(folder, entries, _SPLITS, [split])
        case {"splits": [str(first), *others]}:
            raise VecconvError(
                f"{folder.name}: this dataset has the splits {listed(map(str, [first, *others]))}; "
                f"name the folder of one, as in {show(folder.child(first).name, 1000)}"
            )
    match _described(folder, entries, _STATE):
        case {"_indices_data_files": [_, *_]}:
            raise VecconvError(
                f"{folder.name}: an old version of datasets saved this with a selection of its "
                "rows; load it with that, and save it again after flatten_indices()"
            )
        case {"_data_files": list(files)}:
            names = [file.get("filename") if isinstance(file, dict) else file for file in files]
            return _present(folder, entries, _STATE, list(map(str, names)))
    return None


def _described(folder: Location, entries: Mapping[str, Status], name: str) -> Any:
    # Embeddings may have such a name too, but not in a file this small and of this shape.
    if name in entries and not entries[name].is_folder and (entries[name].size or 0) < 1 << 24:
        with suppress(VecconvError), open_source(folder.child(name)) as source:
            return read_json(source, ReadOptions())
    return None


def _present(
    folder: Location, entries: Mapping[str, Status], lister: str, names: list[str]
) -> list[str]:
    """Only names from the folder's own listing are opened, so none leads out of it."""
    if missing := [name for name in names if name not in entries]:
        raise VecconvError(
            f"{folder.name}: {lister} lists {listed(missing)}, which the folder lacks; "
            "it was copied or saved only in part"
        )
    return names
