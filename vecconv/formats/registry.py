"""Every format by name: ours, imported on use, and those that other packages add."""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple

from vecconv.core.errors import UsageError, suggest
from vecconv.core.format import Container, Fit, Format
from vecconv.core.plugins import load_plugins

Content = Literal["text", "binary", "folder"]
_BINARY, _FOLDER = frozenset[Content](["binary"]), frozenset[Content](["folder"])
_FILE = frozenset[Content](["text", "binary"])


class ListedFormat(NamedTuple):
    """What is known of a format without importing it. A test holds ours to their classes."""

    name: str
    load: Callable[[], Format]
    endings: tuple[str, ...]
    """Its `suffixes` and `other_suffixes`."""
    contents: frozenset[Content]
    """What it may fit under any other name."""
    best_fit: Fit


def _ours(
    name: str, home: str, endings: str, contents: frozenset[Content], best_fit: Fit = Fit.CERTAIN
) -> ListedFormat:
    module, _, kind = home.partition(":")
    load = cache(lambda: getattr(import_module(f"vecconv.formats.{module}"), kind)())
    return ListedFormat(name, load, tuple(endings.split()), contents, best_fit)


def _plugin(format: Format) -> ListedFormat:
    contents = _FILE | _FOLDER if format.also_reads_folders else _FILE
    if format.reads_folders and not format.also_reads_folders:
        contents = _FOLDER
    endings = (*format.suffixes, *format.other_suffixes)
    return ListedFormat(format.name, lambda: format, endings, contents, Fit.CERTAIN)


# Where content and name both leave a tie, the earlier line wins.
_BUILT_IN = (
    _ours("word2vec", "text.format:Word2Vec", ".vec .txt .emb", _FILE, Fit.LIKELY),
    _ours("glove", "text.format:Glove", ".vec .txt .emb", _FILE, Fit.LIKELY),
    _ours("tab-text", "text.format:TabText", ".vec .txt .emb", _FILE, Fit.LIKELY),
    _ours("jsonl", "json_keyed.format:JsonLines", ".jsonl .json .json2 .ndjson", _FILE, Fit.LIKELY),
    _ours("json", "json_keyed.format:WholeJson", ".json .json2 .jsonl .ndjson", _FILE, Fit.LIKELY),
    _ours("projector", "projector:Projector", ".tsv", _FILE, Fit.LIKELY),
    _ours("matrix", "text.format:TextMatrix", ".onlyvec .vec .txt .emb", _FILE, Fit.LIKELY),
    _ours("packed", "binary_keyed:PackedBinary", ".bin .bin2", _BINARY, Fit.LIKELY),
    _ours("word2vec-bin", "binary_keyed:Word2VecBinary", ".w2v .bin", _FILE, Fit.LIKELY),
    _ours("vecl", "vecl.format:Vecl", ".vecl", _BINARY),
    _ours("npy", "npy:Npy", ".npy", _BINARY),
    _ours("npz", "npz.format:Npz", ".npz", _BINARY),
    _ours("safetensors", "safetensors:Safetensors", ".safetensors", _BINARY),
    _ours("hdf5", "hdf5.format:Hdf5", ".hdf5 .h5", _BINARY),
    _ours("fvecs", "ann.vecs:Fvecs", ".fvecs", _BINARY, Fit.LIKELY),
    _ours("ivecs", "ann.vecs:Ivecs", ".ivecs", _BINARY, Fit.LIKELY),
    _ours("bvecs", "ann.vecs:Bvecs", ".bvecs", _BINARY, Fit.LIKELY),
    _ours("fbin", "ann.fbin:Fbin", ".fbin", _BINARY),
    _ours("ibin", "ann.fbin:Ibin", ".ibin", _BINARY),
    _ours("u8bin", "ann.fbin:U8bin", ".u8bin", _BINARY),
    _ours("i8bin", "ann.fbin:I8bin", ".i8bin", _BINARY),
    _ours("csv", "delimited.format:Csv", ".csv", _FILE),
    _ours("tsv", "delimited.format:Tsv", ".tsv", _FILE),
    _ours("bulk", "bulk.format:Bulk", ".bulk .ndjson .jsonl .json", _FILE),
    _ours("records", "records.format:Records", ".ndjson .jsonl .json", _FILE),
    _ours("parquet", "parquet.format:Parquet", ".parquet .pq .parq", _FILE),
    _ours("arrow", "arrow.format:Arrow", ".arrow .feather .arrows .ipc", _FILE),
    _ours("faiss", "faiss.format:Faiss", ".faiss .index .faissindex", _BINARY | _FOLDER),
    _ours("hnswlib", "indexes.hnswlib:Hnswlib", ".hnsw .hnswlib", _BINARY),
    _ours("usearch", "indexes.usearch:Usearch", ".usearch", _BINARY),
    _ours("gguf", "gguf.format:Gguf", ".gguf", _BINARY),
    _ours("kaldi", "kaldi.format:Kaldi", ".ark .scp", _FILE),
    _ours("kaldi-text", "kaldi.format:KaldiText", ".ark .txt", _FILE),
    _ours("pgvector", "pgvector.text:PgvectorText", "", _FILE),
    _ours("pgvector-bin", "pgvector.binary:PgvectorBinary", "", _FILE),
    _ours("fasttext", "fasttext.format:FastText", ".ftz", _BINARY),
    _ours("hf-model", "hf_model.format:HfModel", "", _FOLDER),
    _ours("pickle", "pickled.format:Pickle", ".pkl .pickle .joblib .p", _BINARY),
    _ours("torch", "pickled.format:Torch", ".pt .pth .ckpt", _BINARY),
    _ours("gensim", "pickled.format:Gensim", ".kv .model", _BINARY),
    _ours("xlsx", "xlsx:Xlsx", ".xlsx .xlsm", _BINARY),
    _ours("raw", "raw:Raw", ".raw .f32 .memmap .mmap", _FILE, Fit.LIKELY),
)


@cache
def plugin_formats() -> dict[str, Format]:
    return load_plugins(Format, "format", [listed.name for listed in _BUILT_IN])


def listed_formats() -> dict[str, ListedFormat]:
    return {one.name: one for one in (*_BUILT_IN, *map(_plugin, plugin_formats().values()))}


def all_formats() -> dict[str, Format]:
    """This imports them all, which no job that succeeds has need of."""
    return {name: listed.load() for name, listed in listed_formats().items()}


def is_built_in(format: Container) -> bool:
    return type(format).__module__.startswith("vecconv.formats.")


def listed_as(name: str) -> ListedFormat:
    formats = listed_formats()
    if listed := formats.get(name) or formats.get(name.lower()):
        return listed
    raise UsageError(f"there is no format {name!r}; {suggest(name, formats)}")


def format_named(name: str) -> Format:
    return listed_as(name).load()


def formats_for_name(filename: str) -> Iterator[Format]:
    """Ours that go by this name's ending, and every plugin."""
    lowered = filename.lower()
    yield from (listed.load() for listed in _BUILT_IN if lowered.endswith(listed.endings))
    yield from plugin_formats().values()


def format_written_as(filename: str) -> Format | None:
    lowered = filename.lower()
    return next((f for f in formats_for_name(filename) if lowered.endswith(f.suffixes)), None)
