"""Telling a file's format from its content; the name only breaks ties."""

import codecs
import re

from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.registry import Content, ListedFormat, is_built_in, listed_as, listed_formats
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
)
_CONTROLS = bytes([*range(9), *range(14, 32)])
_HEAD_BYTES = 4104  # HDF5's magic number may start at 4096


def choose_reader(source: Source, options: ReadOptions, name: str | None = None) -> Format:
    """The format called `name`, or else the one that fits the content best."""
    is_folder = source.folder is not None
    if not is_folder and not source.peek(1):
        raise source.error("the file is empty")
    wanted = {"folder"} if is_folder else {"text", "binary"}
    candidates = [listed for listed in _candidates(name) if listed.contents & wanted]
    if not candidates:
        raise source.error("is a folder, not a file" if is_folder else f"{name} needs a folder")
    # Before any sniffing: the files inside are there to be seen, and one may well fit.
    if not is_folder and is_tar(source):
        raise source.error("this is a tar archive inside another archive; unpack the outer one")
    source.format_was_named = bool(name)
    fit, named, listed = _best_of(candidates, source, options)
    if is_folder and not (fit or name):
        raise source.error("is a folder, but not a model's")
    if not is_folder and fit < Fit.LIKELY and (cause := _foreign(source, options)):
        raise source.error(cause)
    if not (is_folder or fit or name):
        from vecconv.formats.raw import NEEDS_WIDTH, are_bare_floats

        if are_bare_floats(source):
            raise source.error(NEEDS_WIDTH)
    if not (fit or named or name):
        raise source.error(
            f"not a known embedding format (it starts {source.peek(24)!r}); "
            "name it with --from, or see 'vecconv formats'"
        )
    return listed.load()


def _candidates(name: str | None) -> list[ListedFormat]:
    return [listed_as(name)] if name else list(listed_formats().values())


def _best_of(
    candidates: list[ListedFormat], source: Source, options: ReadOptions
) -> tuple[Fit, int, ListedFormat]:
    """By content, then name, then order. One that cannot win is neither asked nor imported."""
    filename, best, others = source.filename.lower(), (Fit.NO, 0, 0), []
    for order, listed in enumerate(candidates):
        if not (filename.endswith(listed.endings) or source.format_was_named):
            others.append((listed.best_fit, 0, -order))
            continue
        format = listed.load()
        fit, named = _sniff(format, source, options), _name_fit(format, filename)
        if fit == Fit.CERTAIN:  # a magic number under its own name settles it
            return fit, named, listed
        best = max(best, (fit, named, -order))
    content = _content_of(source)
    for at_best in sorted(others, reverse=True):
        if at_best > best and content in (listed := candidates[-at_best[2]]).contents:
            best = max(best, (_sniff(listed.load(), source, options), 0, at_best[2]))
    return best[0], best[1], candidates[-best[2]]


def _content_of(source: Source) -> Content:
    """Text has no control characters, and does not start in the middle of a UTF-8 character."""
    if source.folder is not None:
        return "folder"
    head = source.peek(_HEAD_BYTES)
    is_text = head.translate(None, _CONTROLS) == head and not b"\x80" <= head < b"\xc0"
    return "text" if is_text else "binary"


def is_one_table(folder: Source, format_name: str | None) -> bool:
    """Whether a format takes this folder as a whole. Any other folder is shards."""
    readers = [one.load() for one in _candidates(format_name) if "folder" in one.contents]
    return any(
        (format_name and format.reads_folders) or _sniff(format, folder, ReadOptions())
        for format in readers
    )


def is_known_container(source: Source, options: ReadOptions) -> bool:
    """Whether a format takes this archive as a whole."""
    sure = (one for one in listed_formats().values() if one.best_fit == Fit.CERTAIN)
    files = (one.load() for one in sure if "binary" in one.contents)
    return any(
        _sniff(format, source, options) == Fit.CERTAIN
        for format in files
        if not format.reads_folders and (not options.member or "member" in format.options)
    )


def is_database_file(head: bytes) -> bool:
    return head.startswith(b"SQLite format 3\0") or (head[8:12], head[14:16]) == (b"DUCK", bytes(2))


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
    from vecconv.formats.indexes import annoy

    head = source.peek(4096)
    if len(head) < 4096 and not head.removeprefix(codecs.BOM_UTF8).strip():
        return "the file is empty but for blank lines"
    if options.is_utf8 and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "not valid UTF-8: it starts with a UTF-16 byte order mark; pass --encoding utf-16"
    if not source.format_was_named and annoy.is_annoy(source):
        return annoy.NOT_READ
    if is_database_file(head):
        return (
            "this is an SQLite or DuckDB database, which is read only as a local file that is not "
            "compressed; download or unpack it, and name it alone"
        )
    return next((cause for start, cause in _FOREIGN if re.match(start, head)), None)
