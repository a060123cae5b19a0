"""A conversion and its summary, which need no flag parser."""

from vecconv.api.convert import ConvertOptions, run_convert
from vecconv.cli.terminal import say
from vecconv.core.errors import CollectionsFailed
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.progress import showing_progress
from vecconv.core.report import Report
from vecconv.core.shard_options import ShardOptions
from vecconv.core.step_options import StepOptions
from vecconv.core.urls import shown


def convert_and_say(sources: list[str], target: str, asked: ConvertOptions | None = None) -> int:
    """The exit status."""
    asked = asked or ConvertOptions(
        None, None, ReadOptions(), StepOptions(), WriteOptions(), ShardOptions()
    )
    try:
        with showing_progress(shown(sources[0])):
            report = run_convert(sources, target, asked)
    except CollectionsFailed as error:
        for written in error.written.values():
            _say_report(written)
        for line in str(error).splitlines():
            say(f"error: {line}")
        return 1
    _say_report(report)
    return 0


def _say_report(report: Report) -> None:
    for line in str(report).split("\n"):
        say(line)
