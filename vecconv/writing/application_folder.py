"""An index, and beside it the file in which a framework keeps the documents."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from xxhash import xxh3_128

from vecconv.cells.conversion import comparable
from vecconv.core.batch import Batch
from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, os_errors
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.report import Report
from vecconv.frameworks.framework import FolderLayout
from vecconv.frameworks.registry import layouts_in
from vecconv.streams.file_sets import FileSet
from vecconv.streams.inputs import open_source
from vecconv.streams.outputs import check_target, open_output
from vecconv.streams.storage import exists, local_file
from vecconv.writing.conform import conform
from vecconv.writing.framework import Application, wanted_framework
from vecconv.writing.stage import stage
from vecconv.writing.target import Target


def application_in_folder(reading: Reading, target: Target) -> Application | None:
    options, wanted = target.options, wanted_framework(reading.schema, target)
    pairs = layouts_in(target.format.name)
    if pairs and not (options.framework or wanted) and reading.text_from:
        try:
            target.file_format.check_output(target.location)
        except UsageError:  # the framework's documents lie beside it
            wanted = pairs[0][0]
    layout = next((its for one, its in pairs if one is wanted), None)
    if wanted is None or layout is None:
        return None
    is_compressed = target.filename != target.location.filename
    if options.shard_rows or options.keys_out or is_compressed or not local_file(target.location):
        if options.framework:
            raise UsageError(
                f"{wanted.title} opens a local folder, so --framework excludes streams, URLs, "
                "compression, --shard-rows and --keys-out"
            )
        return None
    return Application(wanted, layout)


def write_folder(
    reading: Reading, application: Application, target: Target, context: Context
) -> Report:
    layout, name, given = application.layout, target.name, xxh3_128()
    assert isinstance(layout, FolderLayout)
    reading, target = application.laid_out(reading, target, context)
    if not target.filename.endswith(target.format.suffixes):
        context.enter(_made_folder(target.location))
        target = replace(target, location=target.location.child(layout.filename))
    check_target(beside := layout.documents_file(target.location), target.overwrites)
    documents = context.enter(open_output(beside, overwrite=target.overwrites))

    def vectors(batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in layout.write(batches, bare.schema.metadata, documents.stream):
            if target.options.verify:
                for row in zip(batch.keys or (), *batch.columns.values(), strict=True):
                    given.update(comparable(list(row)).encode())
            yield replace(batch, keys=None, columns={})

    bare = reading.with_batches(
        vectors(reading.batches), has_keys=False, columns=(), framework=None
    )
    bare = conform(bare, target, context)
    # The application rewrites its index, which would leave a description stale.
    alone = replace(target, options=replace(target.options, meta=None, drop_meta=True))
    index, report = stage(bare, alone, context, context.notes)
    assert isinstance(index, FileSet)
    if target.options.verify:
        found = xxh3_128()
        with open_source(Location.input(documents.read_back() or "")) as source:
            for row in layout.read_back(source):
                found.update(comparable(list(row)).encode())
        if found.digest() != given.digest():
            problem = "read back, it differs in its documents"
            raise VecconvError(f"{name}: --verify failed, so nothing was written: {problem}")
    index.add("documents", documents)
    index.commit()
    report = replace(report, target=name, columns=reading.schema.columns, advice=None)
    return application.reported(report, reading.schema, target, context)


@contextmanager
def _made_folder(location: Location) -> Iterator[None]:
    """It is gone again if nothing comes to be in it."""
    if exists(location):
        raise UsageError(f"{location.name} is a file, and a folder is needed; name another")
    with os_errors(location.name, "write"):
        location.path.mkdir()
    try:
        yield
    finally:
        with suppress(OSError):
            location.path.rmdir()
