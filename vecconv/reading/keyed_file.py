"""Opening a file and its key file so that they are of one version, whoever is replacing them."""

import time
from contextlib import ExitStack
from dataclasses import dataclass

from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.reading.inputs import Inputs
from vecconv.reading.one_file import open_file
from vecconv.reading.sidecars import key_files_beside
from vecconv.streams.inputs import open_source
from vecconv.streams.key_files import key_file_exists
from vecconv.streams.pairs import is_current, is_torn, marker_of, remote_version
from vecconv.streams.storage import exists, is_stream

_PAUSES = (0, 0.002, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class OpenedInput:
    source: Source
    reading: Reading
    keys: Source | None = None


def open_keyed(inputs: Inputs, context: Context, *, takes_named: bool = True) -> OpenedInput:
    """The file with the key file that was named, or else the one beside it."""
    location, named = inputs.locations[0], inputs.keys_file
    for pause in _PAUSES:
        time.sleep(pause)
        with ExitStack() as stack:
            before = remote_version(location)
            source, reading = stack.enter_context(open_file(inputs, context))
            is_paired = not reading.schema.has_keys and bool(
                source.stored.path or source.stored.url
            )
            key_file = named or (_beside(location, reading) if is_paired else None)
            keys = None
            if key_file and not reading.schema.has_keys and (takes_named or not named):
                keys = stack.enter_context(open_source(key_file, reading.notes))
            # Both are open now. If they are still in place after a moment at which the pair was
            # whole, they were in place at that moment.
            torn = is_paired and is_torn(location)
            if not is_paired or not (torn or _replaced(location, source, before, key_file, keys)):
                context.enter(stack.pop_all())
                return OpenedInput(source, reading, keys)
        if key_file and is_stream(key_file):
            break
    if torn:
        raise source.error(
            "a write was interrupted between this file and its key file, so they may not belong "
            f"together; write them again, or delete {marker_of(location).name} to read them "
            "as they are"
        )
    raise source.error("it keeps being replaced while it is opened; try again")


def _beside(location: Location, reading: Reading) -> Location | None:
    beside = key_files_beside(location)
    return next((one for one in beside if key_file_exists(one, location, reading.notes)), None)


def _replaced(
    location: Location,
    source: Source,
    before: object,
    key_file: Location | None,
    keys: Source | None,
) -> bool:
    if remote_version(location) != before or not is_current(location, source):
        return True
    if key_file is None:
        return not location.is_remote and any(map(exists, key_files_beside(location)))
    return keys is not None and not is_current(key_file, keys)
