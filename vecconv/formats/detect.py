"""Telling a file's format from its content; the name only breaks ties."""

import codecs
import re

from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.indexes import annoy
from vecconv.formats.raw import NEEDS_WIDTH, are_bare_floats
from vecconv.formats.registry import all_formats, format_named, is_built_in
from vecconv.streams.compression import is_tar

# What people have in hand when they think they have embeddings.
_FOREIGN = (
    (
        rb"(?is)(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)?<(!doctype html|html|head|\?xml)[\s>]",
        "this is an HTML or XML page, not embeddings; the download probably gave a sign-in or "
        "error page",
    ),
    (
        rb"version https://git-lfs",
        "this is a Git LFS pointer, not the data; run 'git lfs pull' to fetch it",
    ),
    (
        rb"FiFu\0\0\0\0",
        "this is a finalfusion file, which vecconv does not read; export it as word2vec with "
        "finalfusion's own tools",
    ),
    (
        rb"(?s)SQLite format 3\0|.{8}DUCK.\0\0\0",
        "this is an SQLite or DuckDB database, which is read only as a local file that is not "
        "compressed; download or unpack it, and name it alone",
    ),
)


def choose_reader(source: Source, options: ReadOptions, name: str | None = None) -> Format:
    """The format called `name`, or else the one that fits the content best."""
    is_folder = source.folder is not None
    if not is_folder and not source.peek(1):
        raise source.error("the file is empty")
    candidates = [format_named(name)] if name else list(all_formats().values())
    candidates = [f for f in candidates if f.reads_folders == is_folder or f.also_reads_folders]
    if not candidates:
        raise source.error("is a folder, not a file" if is_folder else f"{name} needs a folder")
    # Before any sniffing: the files inside are there to be seen, and one may well fit.
    if not is_folder and is_tar(source):
        raise source.error("this is a tar archive inside another archive; unpack the outer one")
    source.format_was_named = bool(name)
    filename = source.filename.lower()
    # A magic number under its own name settles it, and spares reading a sample for the others.
    sniffed: dict[str, tuple[Fit, int]] = {}
    for format in candidates:
        if named := _name_fit(format, filename):
            sniffed[format.name] = (fit := _sniff(format, source, options)), named
            if fit == Fit.CERTAIN:
                return format
    fit, named, _, format = max(
        (*(sniffed.get(format.name) or (_sniff(format, source, options), 0)), -order, format)
        for order, format in enumerate(candidates)
    )
    if is_folder and not (fit or name):
        raise source.error("is a folder, but not a model's")
    if not is_folder and fit < Fit.LIKELY and (cause := _foreign(source, options)):
        raise source.error(cause)
    if not (is_folder or fit or name) and are_bare_floats(source):
        raise source.error(NEEDS_WIDTH)
    if not (fit or named or name):
        raise source.error(
            f"not a known embedding format (it starts {source.peek(24)!r}); "
            "name it with --from, or see 'vecconv formats'"
        )
    return format


def is_one_table(folder: Source, format_name: str | None) -> bool:
    """Whether a format takes this folder as a whole. Any other folder is shards."""
    if format_name and format_named(format_name).reads_folders:
        return True
    formats = [format_named(format_name)] if format_name else all_formats().values()
    readers = [format for format in formats if format.reads_folders or format.also_reads_folders]
    return any(_sniff(format, folder, ReadOptions()) for format in readers)


def is_known_container(source: Source, options: ReadOptions) -> bool:
    """Whether a format takes this archive as a whole."""
    files = [format for format in all_formats().values() if not format.reads_folders]
    files = [format for format in files if not options.member or "member" in format.options]
    return any(_sniff(format, source, options) == Fit.CERTAIN for format in files)


def _sniff(format: Format, source: Source, options: ReadOptions) -> Fit:
    """Someone else's broken plugin must not stop the formats that work."""
    try:
        fit = format.sniff(source, options) or Fit.NO
        return fit if type(fit) is Fit else Fit(fit)
    except Exception as error:
        if is_built_in(format) or isinstance(error, MemoryError):
            raise
        cause = f"{type(error).__name__}: {error}"
        source.notes.repeat(f"the format plugin {format.name} failed to look at a file ({cause})")
        return Fit.NO


def _name_fit(format: Format, filename: str) -> int:
    return 2 if filename.endswith(format.suffixes) else filename.endswith(format.other_suffixes)


def _foreign(source: Source, options: ReadOptions) -> str | None:
    head = source.peek(4096)
    if len(head) < 4096 and not head.removeprefix(codecs.BOM_UTF8).strip():
        return "the file is empty but for blank lines"
    if options.is_utf8 and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "not valid UTF-8: it starts with a UTF-16 byte order mark; pass --encoding utf-16"
    if not source.format_was_named and annoy.is_annoy(source):
        return annoy.NOT_READ
    return next((cause for start, cause in _FOREIGN if re.match(start, head)), None)
