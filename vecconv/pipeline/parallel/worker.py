"""One shard's conversion, as a worker does it. It may be run again at any point."""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace

from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.report import Report
from vecconv.pipeline.job import Job
from vecconv.pipeline.parallel.digest import digest_of, versions_of
from vecconv.pipeline.run import run
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import write_small
from vecconv.streams.storage import exists, make_folder
from vecconv.writing.column_types import Survey


@dataclass(frozen=True)
class ShardJob:
    job: Job
    output: Location
    record: Location
    """A file that says that the output is ours to replace, and at last what it was made from."""
    layout: str
    """The types that the shards' headers have settled."""
    resume: bool
    survey: Survey = field(default_factory=Survey, repr=False)
    """What is already known of the other shards' columns."""
    own_survey: Survey | None = field(default=None, repr=False)
    """What this shard's hold, from its first conversion."""


@dataclass(frozen=True)
class Finished:
    report: Report
    survey: Survey | None
    """Of the shard's own columns. None from a record that has none."""
    written_for: Survey | None


def convert_shard(shard: ShardJob) -> Finished:
    origin = digest_of(shard.job)
    if shard.resume and origin and (finished := _recorded(shard, origin)):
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


def _recorded(shard: ShardJob, origin: str) -> Finished | None:
    if not exists(shard.record):
        return None
    with (
        open_source(shard.record) as source,
        suppress(ValueError, KeyError, TypeError),  # only begun, or by a later version
    ):
        record = json.load(source.open())
        found = record["origin"], record["output"], record.get("layout", shard.layout)
        if found == (origin, versions_of(shard.output), shard.layout):
            report = replace(Report(**record["report"]), warnings=(), resumed=1)
            own, written = (
                map(Survey.from_dict, record["surveys"]) if "surveys" in record else (None, None)
            )
            return Finished(report, own, written)
    return None
