"""Finding the table of token embeddings among the weights of a Hugging Face model folder."""

import re
from functools import cache

from vecconv.core.errors import listed, show
from vecconv.core.format import Format
from vecconv.core.options import ReadOptions
from vecconv.core.source import Folder, Source
from vecconv.formats.detect import choose_reader
from vecconv.formats.pickled.format import Torch
from vecconv.formats.safetensors import Safetensors, tensor_shapes
from vecconv.formats.support.vocabulary import read_json
from vecconv.roles.table_choice import choose_matrix

_SAFETENSORS, _TORCH, _INDEX = "model.safetensors", "pytorch_model.bin", ".index.json"
_OTHER_ENDINGS = ((".safetensors",), (".pt", ".pth", ".ckpt"))
# Surest first. An output layer has the same shape, so shape alone never chooses.
_TABLE_NAMES = (
    r"(.*\.)?shared\.weight",
    r"(.*\.)?(word_embeddings?|wte|embed_tokens|embed_in|tok_embeddings|token_embedding"
    r"|tokens_embed)\.weight",
    r"(.*\.)?embeddings?\.weight|embeddings",
)


def has_usual_weights(folder: Folder) -> bool:
    return any(name.removesuffix(_INDEX) in (_SAFETENSORS, _TORCH) for name in folder.names)


class Weights:
    """A file is opened only when it is needed: the folder may be remote, or partly fetched."""

    def __init__(self, source: Source, folder: Folder, options: ReadOptions) -> None:
        self._source, self._folder, self._options = source, folder, options
        self._opened = cache(self._open)
        self._index = "the index"
        self.files = self._files_by_tensor()

    def file_of(self, tensor: str) -> Source:
        return self._opened(self.files[tensor])[0]

    def format_of(self, tensor: str) -> Format:
        return _format_of(self.files[tensor])

    def token_table(self, least_rows: int) -> str:
        """The tensor that was asked for, or else the one that its name and shape show it to be."""
        source, asked = self._source, self._options.vector
        if asked is not None and asked in self.files:
            return asked
        for pattern in _TABLE_NAMES if asked is None else ():
            named = [name for name in self.files if re.fullmatch(pattern, name)]
            tall = [name for name in named if self.height(name) >= least_rows]
            if tall or (named and pattern != _TABLE_NAMES[-1]):
                return choose_matrix(tall or named, None, source.notes)
        present = [name for name, file in self.files.items() if file in self._folder.names]
        tall = [name for name in present if self.height(name) >= least_rows]
        if asked is None and tall and len(self.files) == 1:
            return tall[0]
        problem = "has no tensor " + (show(asked, 100) if asked else "named like a token table")
        if not tall:
            raise source.error(f"{problem}, and none has a row for each of {least_rows:,} tokens")
        some = listed(tall, 20)
        raise source.error(f"{problem}; choose with --vector from those tall enough: {some}")

    def height(self, tensor: str) -> int:
        """Its rows; none if it is no matrix."""
        shape = self._opened(self.files[tensor])[1].get(tensor)
        if shape is None:
            problem = f"has no tensor {show(tensor, 100)}, though {self._index} says so"
            raise self.file_of(tensor).error(f"{problem}; fetch both again")
        return shape[0] if len(shape) == 2 else 0

    def _open(self, name: str) -> tuple[Source, dict[str, tuple[int, ...]]]:
        if name not in self._folder.names:
            problem = f"{self._index} names the file {show(name, 100)}, which is not in the folder"
            raise self._source.error(f"{problem}; fetch that one too")
        file, format = self._folder.open(name), _format_of(name)
        choose_reader(file, self._options, format.name)  # names a Git LFS pointer and its like
        if isinstance(format, Safetensors):
            return file, tensor_shapes(file)
        from vecconv.formats.pickled.reading import torch_shapes

        if file.size is None:
            raise file.error("it can be read only as a stream here; download the folder first")
        return file, torch_shapes(file)

    def _files_by_tensor(self) -> dict[str, str]:
        """safetensors come first, where a folder has both kinds."""
        names = self._folder.names
        for single, endings in zip((_SAFETENSORS, _TORCH), _OTHER_ENDINGS, strict=True):
            if single not in names and (index := single + _INDEX) in names:
                self._index = index
                return self._indexed()
            files = [single] if single in names else [n for n in names if n.endswith(endings)]
            if files:
                return self._listed(files, single)
        raise self._source.error(f"expected weights in {_SAFETENSORS} or {_TORCH}, found neither")

    def _indexed(self) -> dict[str, str]:
        match read_json(index := self._folder.open(self._index), self._options):
            case {"weight_map": dict(files)} if all(type(f) is str for f in files.values()):
                return files
        raise index.error("expected a 'weight_map' that gives the file of each tensor")

    def _listed(self, files: list[str], usual_name: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in files:
            for tensor in self._opened(name)[1]:
                if found.setdefault(tensor, name) != name:
                    both = f"{show(found[tensor], 100)} and {show(name, 100)}"
                    raise self._source.error(
                        f"{both} both hold {show(tensor, 100)}; name the one to read {usual_name}"
                    )
        return found


def _format_of(filename: str) -> Format:
    return Torch() if filename.endswith((".bin", *Torch.other_suffixes)) else Safetensors()
