"""Kaldi archives: each key, a space, and its vector. As in Kaldi, either name reads both forms."""

import re
import struct
from collections.abc import Iterable
from itertools import chain

from vecconv.cells.numbers import NUMBER
from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Fit, Format, KeyRule, Sink
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.support.numbers import TEXT_DTYPES, RowFrames, write_rows
from vecconv.streams.text import peek_text

_SNIFFED_BYTES = 4096
_BINARY = re.compile(rb"[^\0- ]+ \0B([FD][VM] \x04|CM[23]? |\x04)")
_TEXT = re.compile(rb"\s*([^\0- ]+) +\[\s([^\]]*)(\s\][ \t]*(?:\r?\n|\Z)|\Z)")
# In JSON and CSV too, a list may follow a word and a space.
_OTHER_SYNTAX = re.compile(rb'.*["{].*|.*[,;:|=\[]')
_SCRIPT = re.compile(rb"\S+ +(\S.*\.ark:\d+(\[.*\])?|\S+ .*\b(ark|scp)[,:].*\|)[ \r]*(\n|\Z)")


class Kaldi(Format):
    name = "kaldi"
    description = "Kaldi binary archive of vectors, such as x-vectors"
    suffixes: tuple[str, ...] = (".ark",)
    other_suffixes: tuple[str, ...] = (".scp",)
    dtypes: tuple[str, ...] = ("float32", "float64")
    key_rule = KeyRule(re.compile(r"[\0- \x7f]|\A\Z"), "a space, a control character or no text")

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        head = source.peek(_SNIFFED_BYTES)
        return Fit.CERTAIN if _BINARY.match(head) or _SCRIPT.match(head) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.kaldi.binary import is_binary, read_binary
        from vecconv.formats.kaldi.text import read_text

        if is_binary(source):
            return read_binary(source, options)
        if _SCRIPT.match(source.peek(_SNIFFED_BYTES)) or (
            source.filename.lower().endswith(".scp") and not _text_fit(source, options)
        ):
            raise source.error(
                "this is a Kaldi script file, whose paths and commands are never followed; "
                "give the archives themselves, as in 'xvector.*.ark'"
            )
        return read_text(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        token = b"FV" if schema.dtype.itemsize == 4 else b"DV"
        header = b" \0B%b \x04%b" % (token, struct.pack("<i", schema.dim))
        for batch in batches:
            heads = [key.encode() + header for key in batch.keys or ()]
            rows = batch.vectors.astype(schema.dtype.newbyteorder("<"), copy=False)
            sink.stream.write(b"".join(chain.from_iterable(zip(heads, rows, strict=True))))


class KaldiText(Kaldi):
    name = "kaldi-text"
    description = "Kaldi text archive: key, then values in brackets"
    suffixes = ()
    other_suffixes = (".ark", ".txt")
    dtypes = TEXT_DTYPES
    is_text = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return _text_fit(source, options)

    def write(
        self, sink: Sink, schema: Schema, batches: Iterable[Batch], options: WriteOptions
    ) -> None:
        at_start = True

        def frames(batch: Batch) -> RowFrames:
            nonlocal at_start
            heads = [f"{key}  [ ".encode() for key in batch.keys or ()]
            # Reading drops one BOM, which must not be the key's own.
            if at_start and heads and heads[0].startswith(bom := "\ufeff".encode()):
                heads[0] = bom + heads[0]
            at_start = False
            return RowFrames(heads, [b" ]\n"] * len(batch))

        write_rows(sink, schema, batches, frames, b" ")


def _text_fit(source: Source, options: ReadOptions) -> Fit:
    text, whole = peek_text(source, options, _SNIFFED_BYTES)
    if not (first := _TEXT.match(text)):
        return Fit.NO
    # Without its bracket, the last value may be cut off by the end of the sample or the file.
    values = first[2].split()[: None if first[3] else -1]
    if not ((values or (whole and not first[3])) and all(map(NUMBER.fullmatch, values))):
        return Fit.NO
    return Fit.NO if _OTHER_SYNTAX.fullmatch(first[1]) else Fit.CERTAIN
