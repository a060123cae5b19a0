"""A fastText model's word vectors, each made of the word's row and those of its n-grams."""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from vecconv.core.batch import Array, Batch, Schema
from vecconv.core.errors import os_errors, show
from vecconv.core.format import Fit, Format
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.core.temporary import temporary_file
from vecconv.formats.fasttext.composing import Composer, ngram_rows
from vecconv.formats.fasttext.header import MAGIC, Cursor, FastTextHeader, is_old_model, read_header
from vecconv.numeric.subwords import average_in
from vecconv.streams.parallel import ordered_map
from vecconv.streams.text import undecodable


class FastText(Format):
    name = "fasttext"
    description = "a fastText model's word vectors, with their subwords"
    other_suffixes = (".ftz",)
    options = frozenset({"subwords"})

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if source.peek(4) == MAGIC or is_old_model(source) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        cursor = Cursor(source)
        header = read_header(source, cursor, BATCH_BYTES)
        matrix = _Matrix(source, header)
        if source.size is not None:
            matrix.check(source.size, source.read(matrix.end, matrix.next_header.size))
        dim, words = header.settings.dim, header.settings.words
        schema = Schema(dim, np.dtype(np.float32), True, words, source.size is not None)
        if options.on_bad_row == "skip":
            schema = Schema(dim, schema.dtype, True)
        if options.subwords and not (header.settings.buckets and header.settings.maxn):
            raise source.error("it was trained without n-grams, so --subwords cannot compose words")
        matrix.composer = Composer(header, options) if options.subwords else None
        batches = _batches(source, header, matrix, cursor, options)
        return Reading(schema, batches, words, compose=matrix.composer)


class _Matrix:
    """The input matrix: a row for each word, then one for each bucket of n-grams."""

    def __init__(self, source: Source, header: FastTextHeader) -> None:
        self._source, self._settings = source, header.settings
        self.row_bytes = 4 * header.settings.dim
        self.start = header.matrix_start
        self.end = self.start + (header.settings.words + header.settings.buckets) * self.row_bytes
        self.next_header = struct.Struct("<qq" if header.is_old else "<xqq")
        self.composer: Composer | None = None

    def check(self, size: int, after: bytes) -> None:
        """The output matrix is not read, but its header shows that this one is in step."""
        source = self._source
        if size < self.end:
            sizes = f"expected at least {self.end:,} bytes, found {size:,}"
            raise source.error(f"{sizes}; it is cut short, so download or copy it again")
        if len(after) == self.next_header.size:
            rows, dim = self.next_header.unpack(after)
            if (rows, dim) != (0, 0) and (rows < 0 or dim != self._settings.dim):
                raise source.error(
                    f"expected the output matrix, of width {self._settings.dim:,}, found the shape "
                    f"{rows, dim}; the file was altered, as by a transfer in text mode",
                    f"byte {self.end}",
                )
            if source.size is None or size >= self.end + len(after) + rows * self.row_bytes:
                return
        source.notes.warn("the file is cut short, but only after the word vectors, which are whole")

    def on_disk(self, cursor: Cursor, stack: ExitStack) -> tuple[Source, int]:
        """A file that has it and can be mapped, and where it starts there."""
        source = self._source
        if source.path is not None:
            return source, self.start
        with os_errors(source.name, "make a temporary copy (TMPDIR says where)"):
            copy = stack.enter_context(temporary_file())
            while piece := cursor.read(min(self.end - cursor.offset, 1 << 20)):
                copy.write(piece)
            copy.flush()
        after = cursor.read(self.next_header.size)
        self.check(source.size or cursor.offset, after)
        return source.unpacked(copy, source.filename, copy.tell()), 0


class _Job(NamedTuple):
    first_row: int
    words: list[bytes]
    keys: list[str | None]
    block: Array


def _batches(
    source: Source, header: FastTextHeader, matrix: _Matrix, cursor: Cursor, options: ReadOptions
) -> Iterator[Batch]:
    settings = header.settings

    def compose(job: _Job) -> Batch:
        block = job.block
        offset = start + job.first_row * matrix.row_bytes
        if file.read_into(offset, block.data.cast("B")) < block.nbytes:
            raise source.error("the file shrank while it was being read")
        block[:] = block.view("<f4")
        average_in(block, table, *ngram_rows(job.words, header))
        keys = [key for key in job.keys if key is not None]
        if len(keys) < len(block):
            block = block[[key is not None for key in job.keys]]
        return Batch(block, keys)

    with ExitStack() as stack:
        file, start = matrix.on_disk(cursor, stack)
        table = np.empty((0, matrix.row_bytes), np.uint8)
        if settings.buckets and settings.maxn:
            with os_errors(source.name, "map the n-gram rows"):
                mapped = np.frombuffer(file.map(), np.uint8)
            rows = mapped[start : start + matrix.end - matrix.start].reshape(-1, matrix.row_bytes)
            table = rows[settings.words :]
            if matrix.composer:
                matrix.composer.matrix = rows
        jobs = _jobs(source, header, options)
        yield from stack.enter_context(closing(ordered_map(compose, jobs, options.workers)))


def _jobs(source: Source, header: FastTextHeader, options: ReadOptions) -> Iterator[_Job]:
    encoding = "utf-8" if options.is_utf8 else options.encoding
    row, wanted = 0, header.settings.words if options.limit is None else options.limit
    for joined in header.word_blocks:
        words = joined.split(b"\0")
        keys: list[str | None] = []
        for word in words:
            if not wanted:
                break
            try:
                keys.append(word.decode(encoding, options.encoding_errors))
                wanted -= 1
            except UnicodeError as error:
                problem = f"the word {show(word)} is {undecodable(error, options)}"
                place = f"entry {row + len(keys) + 1}"
                if options.on_bad_row != "skip":
                    remedy = "--on-bad-row skip leaves such words out"
                    raise source.error(f"{problem} ({remedy})", place) from None
                source.notes.tally("bad rows skipped", f"{place}: {problem}")
                keys.append(None)
        if not keys:
            return
        block = source.allocate((len(keys), header.settings.dim), np.dtype(np.float32))
        yield _Job(row, words[: len(keys)], keys, block)
        row += len(keys)
