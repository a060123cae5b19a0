"""Whether an output is a database, and what cannot be asked of one."""

from vecconv.core.errors import UsageError
from vecconv.core.location import Location
from vecconv.core.options import WriteOptions
from vecconv.core.store import Store
from vecconv.formats.registry import format_written_as
from vecconv.stores.registry import store_at, store_written_as
from vecconv.streams.storage import is_stream


def store_for(location: Location, name: str | None, filename: str) -> Store | None:
    """A `filename` that tells a format means a file, whatever is there now."""
    if name:
        return store_at(location, name)
    if not location.is_remote and (format_written_as(filename) or is_stream(location)):
        return None
    return store_at(location, None) or store_written_as(location)


def refuse_impossible(store: Store, location: Location, options: WriteOptions) -> None:
    options.refuse_unused(store.name, store.all_options)
    for name in ("shard_rows", "suffix", "keys_out"):
        if getattr(options, name) is not None:
            raise UsageError(f"{options.flag(name)} does not apply to a database")
    if options.index not in (None, "hnsw", "none"):
        raise UsageError(f"for {store.name}, --index is hnsw or none")
    if options.drop_keys and store.keys == "required":
        raise UsageError(f"{store.name} needs keys, so --drop-keys does not apply")
    if options.collection_name == "" or "\0" in (options.collection_name or ""):
        raise UsageError("--collection-name cannot be empty, or hold a NUL")
    if is_stream(location):
        raise UsageError(f"{location.name} is a stream, which cannot be a database")
