"""One shard's conversion, as a worker does it. It may be run again at any point."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from vecconv.core.batch import Schema
from vecconv.core.errors import VecconvError
from vecconv.core.format import Format
from vecconv.core.notes import Notes
from vecconv.core.options import Location, ReadOptions
from vecconv.core.step_options import StepOptions
from vecconv.pipeline.report import Report
from vecconv.pipeline.run import run_conversion
from vecconv.reading.concat import Header
from vecconv.reading.sidecars import key_files_beside
from vecconv.streams.inputs import open_source
from vecconv.streams.locations import folder_of, shown
from vecconv.streams.outputs import write_small
from vecconv.streams.storage import exists, make_folder, status_of
from vecconv.writing.target import Target


@dataclass(frozen=True, repr=False)
class ShardJob:
    source: str
    source_format: str | None
    read: ReadOptions
    steps: StepOptions
    target: Target
    record: str
    """A file that says that the output is ours to replace, and at last what it was made from."""
    like: Header
    resume: bool

    def __repr__(self) -> str:
        # Dask logs a failed task's arguments, and a URL may hold credentials.
        return f"<shard {shown(self.source)}>"


def convert_shard(job: ShardJob) -> Report:
    origin = _origin(job)
    if job.resume and origin and (report := _finished_report(job, origin)):
        return report
    for location in (job.record, job.target.location):
        make_folder(folder_of(location))
    write_small(job.record, b"{}")

    def admit(schema: Schema, format: Format) -> None:
        job.like.refuse_misfit(shown(job.source), schema)
        refuse_numbering(shown(job.source), schema, format)

    notes = Notes(job.target.name, quiet=True)
    report = run_conversion(
        job.source, job.source_format, job.read, job.target, job.steps, notes=notes, admit=admit
    )
    record = {"origin": origin, "output": _versions(job.target.location), "report": asdict(report)}
    write_small(job.record, json.dumps(record).encode())
    return report


def refuse_numbering(name: str, schema: Schema, format: Format) -> None:
    if format.keys == "required" and not schema.has_keys:
        raise VecconvError(
            f"{name} has no keys, and {format.name} needs them; row numbers would start again in "
            "each shard, so convert with --shard-rows, which reads the table in order"
        )


def _finished_report(job: ShardJob, origin: str) -> Report | None:
    if not exists(job.record):
        return None
    with (
        open_source(job.record, Notes(shown(job.record))) as source,
        suppress(ValueError, KeyError, TypeError),  # only begun, or by another version
    ):
        record = json.load(source.open())
        if (record["origin"], record["output"]) == (origin, _versions(job.target.location)):
            return replace(Report(**record["report"]), warnings=(), resumed=1)
    return None


def _origin(job: ShardJob) -> str | None:
    """A digest of all that decides the output. None if the input could change unseen."""
    versions = _versions(job.source)
    if versions[0] is None or versions[0][1] is None:
        return None
    write = replace(job.target.options, overwrite=False)
    formats = job.source_format, job.target.format.name
    options = map(asdict, (replace(job.read, threads=None), job.steps, write))
    facts = [
        shown(job.source),
        versions,
        job.steps.map and _versions(job.steps.map),
        formats,
        *options,
    ]
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()


def _versions(location: Location) -> list[Any]:
    """Of a file and of the key file beside it."""
    found = map(status_of, (location, *key_files_beside(location)))
    return [status and [status.size, status.version] for status in found]
