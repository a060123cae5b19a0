"""Files that lie among shards without being any. A damaged shard must never be taken for one."""

import re
from collections import defaultdict

from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, counted
from vecconv.core.notes import Notes
from vecconv.formats.registry import format_written_as
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import Inputs, Shard
from vecconv.reading.one_file import open_file
from vecconv.streams.compression import split_compression
from vecconv.streams.inputs import open_source
from vecconv.streams.remote_errors import TransferError

_IGNORED = re.compile(
    r"(readme|licen[cs]e|notice|changelog|(md5|sha\d+)sums|checksums)(\.(txt|rst|html|pdf))?"
    r"|_(success|metadata|common_metadata|(committed|started)_.*)"
    r"|.*_\$folder\$|thumbs\.db|desktop\.ini|dataset_(infos?|dict)\.json"
    r"|.*\.(keys\.txt|vecconv-pending|md|crc|md5|sha\d+)",
    re.IGNORECASE,
)
_IGNORED_FOLDER = re.compile(r"\.(?!\.?\Z).*|_temporary|_delta_log|_spark_metadata|__MACOSX")
_FOR_ANY_USE = (".txt", ".json", ".jsonl", ".csv", ".tsv")
_VALUES = re.compile(rb"(?:\.\d{1,40}(?:[eE][-+]?\d{1,3})?[ \t,;]{1,3}-?\d{0,20}){2}\.\d")
_PART_FILES = (".part", ".crdownload", ".incomplete", ".partial")


def is_ignored(filename: str) -> bool:
    return _IGNORED.fullmatch(filename) is not None


def is_ignored_folder(name: str) -> bool:
    return _IGNORED_FOLDER.fullmatch(name) is not None


def without_other_files(files: list[Shard], reader: Inputs, notes: Notes) -> list[Shard]:
    """Leave out each kind of name, such as .py, under which no file holds embeddings."""
    kinds = defaultdict(list)
    for shard in files:
        kinds[_kind(shard)].append(shard)
        if _kind(shard) in _PART_FILES:
            raise VecconvError(f"{shard.name}: this is an unfinished download")
    others = [
        kind
        for kind, group in kinds.items()
        if len(kinds) > 1
        and (kind in _FOR_ANY_USE or not format_written_as(kind))
        and not any(_opens(reader.only(shard)) for shard in group)
    ]
    # If none opens, reading the first will say why.
    for kind in others if len(others) < len(kinds) else ():
        group = kinds.pop(kind)
        for shard in filter(_has_rows, group if kind in _FOR_ANY_USE else ()):
            problem = f"{shard.relative} looks like a damaged table (name it alone to see why)"
            notes.incomplete(problem, reader.options.ignore_count)
        notes.remark(
            f"passed over {counted(len(group), 'file')} that cannot be read as embeddings "
            f"({'such as ' * (len(group) > 1)}{group[0].relative})"
        )
    kept = [shard for shard in files if _kind(shard) in kinds]
    _refuse_copies(kept)
    return kept


def _kind(shard: Shard) -> str:
    return split_compression("x" + split_suffix(shard.relative)[1])[0][1:].lower()


def _opens(inputs: Inputs) -> bool:
    try:
        with open_file(inputs, Context(Notes("", quiet=True))):
            return True
    except VecconvError as error:
        # A file that cannot be reached may well be a shard.
        if isinstance(error, TransferError) or isinstance(error.__cause__, OSError):
            raise
        return False


def _has_rows(shard: Shard) -> bool:
    """Several runs of fractions, which settings and logs seldom have."""
    with open_source(shard.location) as source:
        return len(_VALUES.findall(source.peek(1 << 16))) > 1


def _refuse_copies(files: list[Shard]) -> None:
    stems: dict[str, Shard] = {}
    for shard in files:
        first = stems.setdefault(split_suffix(shard.relative)[0], shard)
        if first is not shard:
            raise UsageError(
                f"{first.name} and {shard.name} look like one shard in two forms; choose with a "
                f"glob such as '*{split_suffix(shard.relative)[1]}', or name each input"
            )
