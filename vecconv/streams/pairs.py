"""Replacing a file and its key file together.

Two renames cannot be one step. So a marker, written first and removed last, records what the pair
looks like before and after. While it exists, a pair that matches neither is torn.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

from vecconv.streams.outputs import FileOutput

_Identity = list[int] | None


def publish_pair(data: FileOutput, keys: FileOutput | None, obsolete: list[Path]) -> None:
    """Publish the finished outputs and remove `obsolete` key files."""
    changes: dict[Path, _Identity] = dict.fromkeys(obsolete)
    outputs = [data, keys] if keys else [data]
    changes |= {output.path: _identity(output.temporary) for output in outputs}
    before = [] if is_torn(data.path) else [list(map(_identity, changes))]
    record = {
        "files": [os.path.relpath(path, data.path.parent) for path in changes],
        "whole": [*before, list(changes.values())],
    }
    with FileOutput(marker_path(data.path), overwrite=True) as marker:
        marker.stream.write(json.dumps(record).encode())
        marker.finish()
        marker.publish()
    try:
        for output in outputs:
            output.publish()
        for path in obsolete:
            path.unlink()
    finally:
        if not is_torn(data.path):
            marker.path.unlink()


def is_torn(path: Path) -> bool:
    marker = marker_path(path)
    if not os.path.exists(marker):
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(marker.read_bytes())
        return [_identity(marker.parent / name) for name in record["files"]] not in record["whole"]
    return True


def clear_marker(path: Path) -> None:
    if os.path.exists(marker_path(path)):
        marker_path(path).unlink()


def marker_path(path: Path) -> Path:
    return Path(os.path.realpath(path) + ".vecconv-pending")


def _identity(path: Path) -> _Identity:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]
