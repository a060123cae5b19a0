"""One shard's conversion, as a worker does it. It may be run again at any point."""

import hashlib
import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.report import Report
from vecconv.pipeline.job import Job
from vecconv.pipeline.run import run
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import write_small
from vecconv.streams.side_files import (
    COLUMNS,
    KEYS,
    META,
    beside,
    key_file_exists,
    meta_file_exists,
)
from vecconv.streams.storage import exists, make_folder, status_of
from vecconv.writing.column_types import ColumnSurvey


@dataclass(frozen=True)
class ShardJob:
    job: Job
    output: Location
    record: Location
    """A file that says that the output is ours to replace, and at last what it was made from."""
    layout: str
    """The types that the shards' headers have settled."""
    resume: bool
    survey: ColumnSurvey = field(default_factory=ColumnSurvey, repr=False)
    """What is already known of the other shards' columns."""
    own_survey: ColumnSurvey | None = field(default=None, repr=False)
    """What this shard's hold, from its first conversion."""


@dataclass(frozen=True)
class Finished:
    report: Report
    survey: ColumnSurvey
    """Of the shard's own columns."""
    written_for: ColumnSurvey


def convert_shard(shard: ShardJob) -> Finished:
    origin = digest_of(shard.job)
    if shard.resume and origin and (finished := recorded(shard, origin)):
        return finished
    for location in (shard.record, shard.output):
        make_folder(location.folder)
    write_small(shard.record, b"{}")
    survey = deepcopy(shard.survey)
    report = run(shard.job, Context(Notes(shard.output.name, quiet=True), column_survey=survey))
    record = {
        "origin": origin,
        "output": versions_of(shard.output),
        "report": asdict(report),
        "layout": shard.layout,
        "surveys": [asdict(shard.own_survey or survey), asdict(survey)],
    }
    write_small(shard.record, json.dumps(record).encode())
    return Finished(report, shard.own_survey or survey, survey)


def recorded(shard: ShardJob, origin: str) -> Finished | None:
    if not exists(shard.record):
        return None
    with (
        open_source(shard.record) as source,
        suppress(ValueError, KeyError, TypeError),  # only begun, or by another version
    ):
        record = json.load(source.open())
        found = record["origin"], record["output"], record["layout"]
        if found == (origin, versions_of(shard.output), shard.layout):
            report = replace(Report(**record["report"]), warnings=(), remarks=(), resumed=1)
            report = replace(report, embedded=report.embedded and 0)
            return Finished(report, *map(ColumnSurvey.from_dict, record["surveys"]))
    return None


def digest_of(job: Job) -> str | None:
    """None if the input could change unseen."""
    assert job.target is not None
    source, inputs = job.inputs.locations[0], job.inputs
    versions = versions_of(source)
    if versions[0] is None or versions[0][1] is None:
        return None
    read = replace(inputs.options, threads=None)
    write = replace(job.target.options, overwrite=False)
    facts = [
        source.name,
        versions,
        [version for file in job.side_inputs for version in versions_of(file)] or None,
        (inputs.format_name, job.target.format.name),
        *map(asdict, (read, job.step_options, write)),
    ]
    return hashlib.sha256(json.dumps(facts, default=str).encode()).hexdigest()


def versions_of(location: Location) -> list[Any]:
    """Of a file and of its side files."""
    notes = Notes(location.name, quiet=True)  # reading the file gives the warning
    found = [status_of(location)] + [
        status_of(key_file) if key_file_exists(key_file, location, notes) else None
        for key_file in beside(location, KEYS)
    ]
    found += map(status_of, filter(meta_file_exists, beside(location, COLUMNS, META)))
    return [status and [status.size, status.version] for status in found]
