"""Replacing a file and its key file together.

Two renames cannot be one step. So a marker, written first and removed last, records what the pair
looks like before and after. While it exists, a pair that matches neither is torn. In remote
storage, which has no file identities, any pair with a marker counts as torn.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from vecconv.core.options import Location
from vecconv.streams.locations import is_url, is_web, with_ending
from vecconv.streams.outputs import FileOutput, Output, RemoteOutput, write_small
from vecconv.streams.storage import exists, remove

_Identity = list[int] | None


def publish_with_keys(data: Output, keys: Output | None, beside: list[Location]) -> None:
    """`beside` is where reading looks for this output's keys; an old file there must not stay."""
    if isinstance(data, RemoteOutput):
        _publish_remote(data, keys, beside)
        return
    paired = keys if isinstance(data, FileOutput) and type(keys) is FileOutput else None
    if keys and not paired:
        keys.publish()
    if not isinstance(data, FileOutput):
        return
    replaced = paired.path if paired else None
    obsolete = [path for path in map(Path, filter(exists, beside)) if path.resolve() != replaced]
    if paired or obsolete:
        _publish_local(data, paired, obsolete)
    else:
        data.publish()
        if exists(marker_path(data.path)):
            remove(marker_path(data.path))


def _publish_remote(data: RemoteOutput, keys: Output | None, beside: list[Location]) -> None:
    replaced = keys.location if isinstance(keys, FileOutput) else None
    obsolete = [file for file in beside if file != replaced and exists(file)]
    marker = marker_path(data.location)
    # Until there is a data file, no key file can be mistaken for its own.
    if (keys or obsolete) and exists(data.location):
        write_small(marker, b"")
    if keys:
        keys.publish()
    for file in obsolete:
        remove(file)
    data.publish()
    if exists(marker):
        remove(marker)


def _publish_local(data: FileOutput, keys: FileOutput | None, obsolete: list[Path]) -> None:
    changes: dict[Path, _Identity] = dict.fromkeys(obsolete)
    outputs = [data, keys] if keys else [data]
    changes |= {output.path: _identity(output.temporary) for output in outputs}
    before = [] if is_torn(data.path) else [list(map(_identity, changes))]
    record = {
        "files": [os.path.relpath(path, data.path.parent) for path in changes],
        "whole": [*before, list(changes.values())],
    }
    write_small(marker_path(data.path), json.dumps(record).encode())
    try:
        for output in outputs:
            output.publish()
        for path in obsolete:
            path.unlink()
    finally:
        if not is_torn(data.path):
            remove(marker_path(data.path))


def is_torn(location: Location) -> bool:
    if is_url(location):
        return not is_web(location) and exists(marker_path(location))
    marker = Path(marker_path(location))
    if not os.path.exists(marker):
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(marker.read_bytes())
        return [_identity(marker.parent / name) for name in record["files"]] not in record["whole"]
    return True


def marker_path(location: Location) -> str:
    real = location if is_url(location) else os.path.realpath(location)
    return with_ending(real, ".vecconv-pending")


def _identity(path: Path) -> _Identity:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]
