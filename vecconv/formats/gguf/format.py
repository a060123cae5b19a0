"""GGUF, the model file of llama.cpp and Ollama: its token table, with the tokens as keys."""

import re

from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source

_MAGIC_AND_VERSION = re.compile(rb"(?s)GGUF(.\0\0\0|\0\0\0.)")


class Gguf(Format):
    name = "gguf"
    description = "a GGUF model's token table, with its tokens"
    other_suffixes = (".gguf",)
    keys = "optional"
    options = frozenset({"vector"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if _MAGIC_AND_VERSION.match(source.peek(8)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.gguf.reading import read_table

        return read_table(source, options)
