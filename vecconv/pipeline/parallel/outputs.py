"""The names that shards get in an output folder, and what may already be there."""

from collections import defaultdict
from collections.abc import Iterator

from vecconv.core.errors import UsageError, counted
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.pipeline.job import refuse_to_replace
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import Inputs, Shard
from vecconv.streams.side_files import ENDINGS, is_side_file
from vecconv.streams.storage import exists, is_folder, list_folder
from vecconv.writing.target import Target


def record_name(name: str) -> str:
    return f".vecconv/{name}.json"


def output_names(inputs: Inputs, target: Target) -> list[str]:
    sources: dict[str, Shard] = {}
    for shard in inputs.files:
        name = split_suffix(shard.relative)[0] + target.shard_suffix
        if (first := sources.setdefault(name, shard)) is not shard:
            raise UsageError(
                f"{first.name} and {shard.name} would both become {name}; pass the folder above "
                "them, or a glob in quotes, to keep their folders apart"
            )
    return list(sources)


def by_subfolder(folder: Location, names: list[str]) -> dict[Location, list[str]]:
    """Each may be read alone, so each needs its own mark."""
    within = defaultdict(list)
    for name in names:
        subfolder, _, filename = name.rpartition("/")
        within[folder.child(subfolder) if subfolder else folder].append(filename)
    return within


def check_folder(
    inputs: Inputs, names: list[str], target: Target, resume: bool, notes: Notes
) -> list[Location]:
    """Returns the files of an earlier conversion that --force removes once this one is done."""
    folder = target.location
    if any(map(folder.is_within, inputs.folders)):
        raise UsageError(f"{target.name} is in the input folder; write to another place")
    present = set(_files_within(folder)) if exists(folder.resolved()) else set()
    for shard, name in zip(inputs.files, names, strict=True):
        output, ours = folder.child(name), resume and record_name(name) in present
        if name in present:
            refuse_to_replace([output], [shard.location])
        if {name + ending for ending in ("", *ENDINGS)} & present and not (
            ours or target.options.overwrite
        ):
            remedy = "--force to replace it" + ("" if resume else ", or --resume")
            raise UsageError(f"{output.name} already exists; pass {remedy}")
    others = (name for name in present.difference(names) if name.endswith(target.shard_suffix))
    left = sorted(name for name in others if not name.startswith(".") and not is_side_file(name))
    # Whoever converts a few files again does not mean to lose the other shards.
    is_whole = target.options.overwrite and all(map(is_folder, inputs.given or inputs.locations))
    stale = {name for name in left if is_whole and record_name(name) in present}
    if left := [name for name in left if name not in stale]:
        notes.warn(
            f"holds {len(left):,} other such files, which a reader of the folder will take for "
            f"shards too (first: {left[0]})"
        )
    if stale:
        notes.remark(f"removed {counted(len(stale), 'shard')} of an earlier conversion")
    beside = (name for name in present.difference(names) if name.rsplit(".", 2)[0] in stale)
    return [folder.child(name) for name in (*stale, *beside, *map(record_name, stale))]


def _files_within(folder: Location, prefix: str = "") -> Iterator[str]:
    for name, status in list_folder(folder).items():
        if status.is_folder:
            yield from _files_within(folder.child(name), f"{prefix}{name}/")
        else:
            yield prefix + name
