"""What decides a shard's output, so that `--resume` can tell whether it is still right."""

import hashlib
import json
from dataclasses import asdict, replace
from typing import Any

from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import Options
from vecconv.pipeline.job import Job
from vecconv.reading.sidecars import key_files_beside
from vecconv.streams.key_probe import key_file_exists
from vecconv.streams.storage import status_of

# Records hold these whatever their values. Any other option counts only when it is given, so
# that adding one leaves the records of earlier releases valid.
_ALWAYS_COUNTED = frozenset(
    """encoding encoding_errors key vector keep member keys_file ignore_count on_bad_row has_header
    dtype limit threads duplicates select fallback missing seed missing_out map dim normalize
    decimals overwrite append verify shard_rows suffix meta header on_bad_key keys_out drop_keys
    key_name vector_name spreadsheet_safe""".split()  # noqa: SIM905
)


def digest_of(job: Job) -> str | None:
    """None if the input could change unseen."""
    assert job.target is not None
    source, inputs = job.inputs.locations[0], job.inputs
    versions = versions_of(source)
    if versions[0] is None or versions[0][1] is None:
        return None
    read, write = (
        replace(inputs.options, threads=None),
        replace(job.target.options, overwrite=False),
    )
    facts = [
        source.name,
        versions,
        [version for file in job.side_inputs for version in versions_of(file)] or None,
        (inputs.format_name, job.target.format.name),
        *map(_counted, (read, job.step_options, write)),
    ]
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()


def _counted(options: Options) -> dict[str, Any]:
    return {
        name: value
        for name, value in asdict(options).items()
        if name in _ALWAYS_COUNTED or value != getattr(type(options), name)
    }


def versions_of(location: Location) -> list[Any]:
    """Of a file and of the key file beside it."""
    notes = Notes(location.name, quiet=True)  # reading the file gives the warning
    found = [status_of(location)] + [
        status_of(key_file) if key_file_exists(key_file, location, notes) else None
        for key_file in key_files_beside(location)
    ]
    return [status and [status.size, status.version] for status in found]
