"""Every format by name: ours, and those that other packages add by entry point."""

import warnings
from functools import cache
from importlib import import_module
from typing import Any

from vecconv.core.errors import UsageError, VecconvWarning, suggest
from vecconv.core.format import Container, Format

ENTRY_POINT_GROUP = "vecconv.formats"

# Where content and name both leave a tie, the earlier line wins.
_BUILT_IN = (
    "text.format:Word2Vec",
    "text.format:Glove",
    "text.format:TabText",
    "json_keyed.format:JsonLines",
    "json_keyed.format:WholeJson",
    "projector:Projector",
    "text.format:TextMatrix",
    "binary_keyed:PackedBinary",
    "binary_keyed:Word2VecBinary",
    "vecl.format:Vecl",
    "npy:Npy",
    "npz.format:Npz",
    "safetensors:Safetensors",
    "hdf5.format:Hdf5",
    "ann.vecs:Fvecs",
    "ann.vecs:Ivecs",
    "ann.vecs:Bvecs",
    "ann.fbin:Fbin",
    "ann.fbin:Ibin",
    "ann.fbin:U8bin",
    "ann.fbin:I8bin",
    "delimited.format:Csv",
    "delimited.format:Tsv",
    "bulk.format:Bulk",
    "records.format:Records",
    "parquet.format:Parquet",
    "arrow.format:Arrow",
    "faiss.format:Faiss",
    "indexes.hnswlib:Hnswlib",
    "indexes.usearch:Usearch",
    "gguf.format:Gguf",
    "kaldi.format:Kaldi",
    "kaldi.format:KaldiText",
    "pgvector.text:PgvectorText",
    "pgvector.binary:PgvectorBinary",
    "fasttext.format:FastText",
    "hf_model.format:HfModel",
    "pickled.format:Pickle",
    "pickled.format:Torch",
    "pickled.format:Gensim",
    "xlsx:Xlsx",
    "raw:Raw",
)


@cache
def all_formats() -> dict[str, Format]:
    from importlib.metadata import entry_points

    formats = {}
    for line in _BUILT_IN:
        module, _, name = line.partition(":")
        format = getattr(import_module(f"vecconv.formats.{module}"), name)()
        formats[format.name] = format
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        # Someone else's broken package must not stop the formats that work.
        try:
            format = _as_format(entry.load())
            if format.name in formats:
                raise ValueError(f"the name {format.name} is taken")
            formats[format.name] = format
        except Exception as error:
            message = f"the format plugin {entry.value} was not loaded: {error}"
            warnings.warn(message, VecconvWarning, stacklevel=1)
    return formats


def _as_format(loaded: Any) -> Format:
    format = loaded() if isinstance(loaded, type) else loaded
    if not isinstance(format, Format):
        raise TypeError("it is not a vecconv.plugin.Format")
    return format


def is_built_in(format: Container) -> bool:
    return type(format).__module__.startswith("vecconv.formats.")


def format_named(name: str) -> Format:
    formats = all_formats()
    if format := formats.get(name) or formats.get(name.lower()):
        return format
    raise UsageError(f"there is no format {name!r}; {suggest(name, formats)}")


def format_written_as(filename: str) -> Format | None:
    lowered = filename.lower()
    return next((f for f in all_formats().values() if lowered.endswith(f.suffixes)), None)
