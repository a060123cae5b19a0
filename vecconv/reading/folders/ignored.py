"""Files that lie among shards without being any. A damaged shard must never be taken for one."""

import re
from collections import defaultdict
from collections.abc import Collection

from vecconv.core.context import Context
from vecconv.core.errors import UsageError, VecconvError, counted
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.formats.registry import format_written_as
from vecconv.reading.folders.names import split_suffix
from vecconv.reading.inputs import InputHeader, Inputs, Shard
from vecconv.reading.one_file import open_file
from vecconv.roles import names
from vecconv.streams.compression import split_compression
from vecconv.streams.inputs import open_source
from vecconv.streams.remote_errors import TransferError
from vecconv.streams.side_files import is_side_file

MOST_COMPANIONS = 24
"""A folder with more files is not one matrix and its texts."""

_IGNORED = re.compile(
    r"(readme|licen[cs]e|notice|changelog|requirements|(md5|sha\d+)sums|checksums)(\.(txt|rst|html|pdf))?"
    r"|_(success|metadata|common_metadata|(committed|started)_.*)"
    r"|.*_\$folder\$|thumbs\.db|desktop\.ini|dataset_(infos?|dict)\.json"
    r"|.*\.(vecconv-pending|md|crc|md5|sha\d+)",
    re.IGNORECASE,
)
_IGNORED_FOLDER = re.compile(r"\.(?!\.?\Z).*|_temporary|_delta_log|_spark_metadata|__MACOSX")
_FOR_ANY_USE = (".txt", ".json", ".jsonl", ".csv", ".tsv")
_VALUES = re.compile(rb"(?:\.\d{1,40}(?:[eE][-+]?\d{1,3})?[ \t,;]{1,3}-?\d{0,20}){2}\.\d")
_OF_ENTRIES = re.compile(
    r"\.(txt|jsonl?|ndjson|[ct]sv|parquet|feather|arrow|np[yz]|xlsx|meta(data)?"
    r"|p|pkl?|pck|pickle|joblib|db|sqlite3?)"
)
_OF_DATABASES = (
    {"LOCK", "collections"},
    {"LOCK", "CURRENT"},
    {"manifest.json", "schema.json", "partitions"},
    {"PG_VERSION"},
)
_FEWEST_VALUES = 8
_ABOUT_ROWS = re.compile(r"(?:.*_)?(?:meta|metadatas?|corpus|docs|docstore|mapping|labels|keys)")
_PART_FILES = (".part", ".crdownload", ".incomplete", ".partial")


def is_ignored(filename: str) -> bool:
    return is_side_file(filename) or _IGNORED.fullmatch(filename) is not None


def is_ignored_folder(name: str) -> bool:
    return _IGNORED_FOLDER.fullmatch(name) is not None


def may_have_entries(kind: str) -> bool:
    return _OF_ENTRIES.fullmatch(kind) is not None


def is_named_for_entries(stem: str) -> bool:
    is_about_rows = _ABOUT_ROWS.fullmatch(names.plain(stem)) is not None
    return is_about_rows or names.is_id(stem) or names.document_rank(stem) is not None


def refuse_database(folder: Location, listed: Collection[str]) -> None:
    if any(marks.issubset(listed) for marks in _OF_DATABASES):
        raise VecconvError(
            f"{folder.name}: this folder is a database's, and its files may keep deleted rows or "
            "several collections; name the database itself, or export it with its own client"
        )


def without_other_files(files: list[Shard], reader: Inputs, notes: Notes) -> list[Shard]:
    """Leave out each kind of name, such as .py, under which no file holds embeddings."""
    kinds = defaultdict(list)
    for shard in files:
        kinds[kind := kind_of_file(shard)].append(shard)
        if kind in _PART_FILES:
            raise VecconvError(f"{shard.name}: this is an unfinished download")
    others = [
        kind
        for kind, group in kinds.items()
        if len(kinds) > 1
        and (kind in _FOR_ANY_USE or not format_written_as(kind))
        and all(isinstance(header_of(reader.only(shard)), VecconvError) for shard in group)
    ]
    # If none opens, reading the first will say why.
    for kind in others if len(others) < len(kinds) else ():
        group = kinds.pop(kind)
        for shard in filter(has_rows, group if kind in _FOR_ANY_USE else ()):
            problem = f"{shard.relative} looks like a damaged table (name it alone to see why)"
            notes.incomplete(problem, reader.options.ignore_count)
        notes.remark(
            f"passed over {counted(len(group), 'file')} that cannot be read as embeddings "
            f"({'such as ' * (len(group) > 1)}{group[0].relative})"
        )
    kept = [shard for shard in files if not others or kind_of_file(shard) in kinds]
    _refuse_copies(kept)
    return kept


def kind_of_file(shard: Shard) -> str:
    return split_compression("x" + split_suffix(shard.relative)[1])[0][1:].lower()


def header_of(inputs: Inputs, *, tries_json: bool = False) -> InputHeader | VecconvError:
    """With `tries_json` the first rows are read too, as any list may start like a vector."""
    try:
        with open_file(inputs, Context(Notes("", quiet=True))) as (_, reading):
            if tries_json and kind_of_file(inputs.files[0]) == ".json":
                next(iter(reading.batches), None)
            return InputHeader.of(reading)
    except VecconvError as error:
        # A file that cannot be reached may well be a shard.
        if isinstance(error, TransferError) or isinstance(error.__cause__, OSError):
            raise
        return error


def is_matrix(header: InputHeader) -> bool:
    """Ids, counts and a few columns of numbers can be read as vectors too."""
    schema, is_text = header.schema, getattr(header.format, "is_text", False)
    is_loose = schema.vector_columns or (is_text and not schema.vector_name)
    is_integers = schema.dtype.kind in "iu" and schema.dtype.itemsize > 1
    is_flat = (schema.rows or header.estimated_rows) == 1 and not schema.has_keys
    return schema.dim >= (_FEWEST_VALUES if is_loose else 2) and not (is_integers or is_flat)


def has_rows(shard: Shard) -> bool:
    """Several runs of fractions, which settings and logs seldom have."""
    with open_source(shard.location) as source:
        return len(_VALUES.findall(source.peek(1 << 16))) > 1


def is_prose(inputs: Inputs) -> bool:
    """As the documents are that a program keeps beside its index."""
    (file,) = inputs.files
    is_text = kind_of_file(file) == ".txt" and not has_rows(file)
    return is_text and isinstance(header_of(inputs), VecconvError)


def _refuse_copies(files: list[Shard]) -> None:
    stems: dict[str, Shard] = {}
    for shard in files:
        first = stems.setdefault(split_suffix(shard.relative)[0], shard)
        if first is not shard:
            raise UsageError(
                f"{first.name} and {shard.name} look like one shard in two forms; choose with a "
                f"glob such as '*{split_suffix(shard.relative)[1]}', or name each input"
            )
