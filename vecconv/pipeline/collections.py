"""Converting many collections, each by a job of its own, over connections that stay open."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from urllib.parse import unquote

from vecconv.core.context import Context
from vecconv.core.errors import CollectionsFailed, UsageError, VecconvError, listed, show
from vecconv.core.location import Location
from vecconv.core.options import WriteOptions
from vecconv.core.report import Report, summed
from vecconv.core.store import Store
from vecconv.pipeline.job import Job
from vecconv.pipeline.run import run
from vecconv.reading.collections import NAME_FILE, stem_for
from vecconv.stores.connection import KeptConnections
from vecconv.streams.outputs import write_small
from vecconv.streams.storage import make_folder
from vecconv.writing.target import Target, plan_target

_ROUND_SECONDS = 60
"""Then the clients start afresh, which bounds their caches, and the work that a kill loses."""


class Destination:
    """A database or a folder, and what each collection is called there."""

    def __init__(
        self, output: Location, format_name: str | None, options: WriteOptions, names: Iterable[str]
    ) -> None:
        self._format_name, self._options = format_name, options
        self.whole = plan_target(output, format_name, WriteOptions(suffix=options.suffix))
        if store := self.whole.store:
            self.names = _held_names(names, store, output)
            return
        self.names, taken = {}, set[str]()
        for name in sorted(names, reverse=True):  # of `docs` and `Docs`, the first keeps its name
            self.names[name] = stem = stem_for(name, self.whole.shard_suffix, taken)
            taken.add(stem.casefold())

    def target(self, name: str) -> Target:
        output, options, held = self.whole.location, self._options, self.names[name]
        if self.whole.store:
            return plan_target(output, self._format_name, replace(options, collection_name=held))
        make_folder(output)
        if unquote(held) != name:
            write_small(output.child(held + NAME_FILE), name.encode())
        if options.shard_rows:
            return plan_target(output.child(f"{held}/"), self._format_name, options)
        file = output.child(held + self.whole.shard_suffix)
        return plan_target(file, self._format_name, replace(options, suffix=None))


def _held_names(names: Iterable[str], store: Store, output: Location) -> dict[str, str]:
    held, owners = {name: store.held_name(name) for name in names}, dict[str, str]()
    for name, new in held.items():
        for taken in store.names_taken_by(new):
            if owners.setdefault(taken, name) != name:
                raise UsageError(
                    f"{output.name}: {listed([owners[taken], name])} would both need the name "
                    f"{show(taken, 200)}, so nothing was written; leave one out of the glob, and "
                    "convert it alone with --collection-name"
                )
    return held


def convert_collections(
    plan: Callable[[str], Job], to: Destination, kept: KeptConnections, context: Context
) -> Report:
    """A failure does not stop the others. It is raised at the end, with what was written."""
    started = round_started = time.perf_counter()
    queue, again, notes = deque(sorted(to.names)), set[str](), context.notes
    written: dict[str, Report] = {}
    waiting: dict[str, Report] = {}  # for `publish`
    errors: dict[str, VecconvError] = {}
    remarks = tuple(notes.remarks)
    try:
        while queue:
            name, said, losses = queue.popleft(), len(notes.said), kept.losses
            notes.remarks.clear()
            try:
                report = run(plan(name), context)
                if (held := to.names[name]) != name:
                    notes.remark(f"{show(name, 200)} is named {show(held, 200)} there")
                report = replace(
                    report, warnings=tuple(notes.said[said:]), remarks=tuple(notes.remarks)
                )
                (waiting if kept.unpublished else written)[name] = report
            except VecconvError as error:
                errors[name] = error
            # Those that were lost are published as soon as they are written again, so this ends.
            lost = [its for its in waiting if its != name and kept.losses > losses]
            waiting = {its: done for its, done in waiting.items() if its not in lost}
            queue.extendleft(reversed(lost))
            is_caught_up, again = again == {name}, again - {name} | set(lost)
            is_due = time.perf_counter() - round_started > _ROUND_SECONDS
            if lost or is_caught_up or is_due or not queue:
                try:
                    kept.publish()
                    written |= waiting
                except VecconvError as error:
                    errors |= dict.fromkeys(waiting, error)
                waiting, round_started = {}, time.perf_counter()
    except (KeyboardInterrupt, SystemExit) as interrupt:
        interrupt.add_note(f"{to.whole.name}: collections that were finished: {listed(written)}")
        raise
    if not written and len(set(map(str, errors.values()))) == 1:
        raise next(iter(errors.values()))  # whose cause is not in one collection
    if errors:
        raise CollectionsFailed({name: str(error) for name, error in errors.items()}, written)
    reports = list(written.values())
    return replace(
        summed(reports, to.whole.name, ""),
        size=None if to.whole.store else sum(report.size or 0 for report in reports),
        shards=(),
        collection=None,
        open_with=None,
        collections=dict(sorted(written.items())),
        warnings=tuple(notes.said),
        remarks=remarks,
        seconds=time.perf_counter() - started,
    )
