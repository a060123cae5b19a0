"""The collection that an application goes to, and the framework that it is written in."""

from contextlib import suppress

from vecconv.core.batch import Schema
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.store import Database
from vecconv.frameworks.registry import layouts_in, shown_by
from vecconv.writing.database.existing import stored_schema
from vecconv.writing.framework import Application, wanted_framework
from vecconv.writing.target import Target


def usual_name(schema: Schema, target: Target) -> str | None:
    """What the framework calls a collection by default."""
    wanted = wanted_framework(schema, target)
    layouts = wanted.layouts.get(target.format.name) if wanted else None
    return layouts[0].default_collection if layouts else None


def application_for(
    schema: Schema, database: Database, name: str, target: Target
) -> Application | None:
    """None for plain columns."""
    store, options = target.store, target.options
    assert store is not None
    if options.framework == "none" or not (pairs := layouts_in(store.name)):
        return None
    wanted, unmarked = wanted_framework(schema, target), None
    first = wanted.layouts.get(store.name, (None,))[0] if wanted else None
    pairs.sort(
        key=lambda pair: pair[0] is not wanted if wanted else pair[1].stored_name(name) != name
    )
    for stored in dict.fromkeys(layout.stored_name(name) for _, layout in pairs):
        if not (found := database.find(stored)):
            continue
        old = None
        with suppress(VecconvError):  # it may be a table of anything
            old = stored_schema(database, found, target, schema.dim)
        if not (old and (shown := shown_by(old, store, found))):
            if not wanted:
                return None  # the name means this one, as it does in reading
            unmarked = old or unmarked
        elif shown[0] is wanted or not options.framework:
            return Application(*shown, shown[1].application_name(found), old)
        elif options.append and first and first.stored_name(name) == found:
            raise UsageError(
                f"{show(name, 200)} is {shown[0].title}'s; to append to it, leave --framework out"
            )
    if not (wanted and first):
        return None
    takes_layout = store.takes_late_columns and (first.is_flat or not options.append)
    is_plain = unmarked and unmarked.columns and not (takes_layout or options.framework)
    if is_plain and target.overwrites:
        return None  # its owner's program expects its columns
    old = unmarked if first.stored_name(name) == name else None
    return Application(wanted, first, name, old)
