"""The formats that are pickles inside. Their readers are imported on use."""

import re

from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.npy import holds_objects
from vecconv.streams.compression import is_zip

_PROTOCOL = rb"(?s)\x80(?:[\x02-\x05]|[\x04\x05]\x95.{8})"
# A packed table of 640 rows starts with the same two bytes, but then with zeros.
_PICKLE = re.compile(_PROTOCOL + rb"(?:[\]}(\x8c\x8aX]|c[\w.]+\n)")
_GENSIM = re.compile(_PROTOCOL + rb"(?:c|\x8c.)gensim\.")
LEGACY_TORCH = re.compile(_PROTOCOL + rb"\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19")


class Pickle(Format):
    name = "pickle"
    description = "an array, dict, list or frame from pickle or joblib; nothing in it is run"
    other_suffixes = (".pkl", ".pickle", ".joblib", ".p")
    keys = "optional"
    options = frozenset({"key", "vector"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if holds_objects(source):
            return Fit.CERTAIN
        return Fit.LIKELY if _PICKLE.match(source.peek(300)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.pickled.reading import read_pickle

        return read_pickle(source, options)


class Torch(Format):
    name = "torch"
    description = "a tensor, state dict or dict of tensors from torch.save; nothing in it is run"
    other_suffixes = (".pt", ".pth", ".ckpt")
    keys = "optional"
    options = frozenset({"key", "vector"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        if not is_zip(source):
            return Fit.CERTAIN if LEGACY_TORCH.match(source.peek(32)) else Fit.NO
        first_name = source.peek(30 + int.from_bytes(source.peek(28)[26:], "little"))[30:]
        # torch pads each entry's header with a field called FB, to align the data.
        is_torchs = source.peek(32 + len(first_name))[-2:] == b"FB"
        is_named = source.filename.lower().endswith(self.other_suffixes)
        fits = first_name.endswith(b"/data.pkl") or (is_torchs and b"/" in first_name) or is_named
        return Fit.CERTAIN if fits else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.pickled.reading import read_torch

        return read_torch(source, options)


class Gensim(Format):
    name = "gensim"
    description = (
        "gensim's own .kv or .model of Word2Vec, FastText or Doc2Vec; nothing in it is run"
    )
    other_suffixes = (".kv", ".model")
    options = frozenset({"vector", "subwords"})
    reads_by_seeking = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        return Fit.CERTAIN if _GENSIM.match(source.peek(32)) else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        from vecconv.formats.pickled.gensim_models import read_gensim

        return read_gensim(source, options)
