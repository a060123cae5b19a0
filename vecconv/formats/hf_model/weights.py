"""Finding the table of token embeddings among the weights of a Hugging Face model folder."""

import re
from functools import cache

from vecconv.core.errors import show
from vecconv.core.folder import Folder
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.detect import choose_reader
from vecconv.formats.safetensors import Safetensors, tensor_shapes
from vecconv.formats.support.choosing import choose_vector
from vecconv.formats.support.vocabulary import read_json

_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_PICKLED = re.compile(r"pytorch_model.*\.bin(\.index\.json)?|.*\.(pt|pth|ckpt)")
# Surest first. An output layer has the same shape, so shape alone never chooses.
_TABLE_NAMES = (
    r"(.*\.)?shared\.weight",
    r"(.*\.)?(word_embeddings?|wte|embed_tokens|embed_in|tok_embeddings|token_embedding"
    r"|tokens_embed)\.weight",
    r"(.*\.)?embeddings?\.weight|embeddings",
)


def has_usual_weights(folder: Folder) -> bool:
    return _SINGLE in folder.names or _INDEX in folder.names


class Weights:
    """A file is opened only when it is needed: the folder may be remote, or partly fetched."""

    def __init__(self, source: Source, folder: Folder, options: ReadOptions) -> None:
        self._source, self._folder, self._options = source, folder, options
        self._opened = cache(self._open)
        self.files = self._files_by_tensor()

    def file_of(self, tensor: str) -> Source:
        return self._opened(self.files[tensor])[0]

    def token_table(self, least_rows: int) -> str:
        """The tensor that was asked for, or else the one that its name and shape show it to be."""
        source, asked = self._source, self._options.vector
        if asked is not None and asked in self.files:
            return asked
        for pattern in _TABLE_NAMES if asked is None else ():
            named = [name for name in self.files if re.fullmatch(pattern, name)]
            tall = [name for name in named if self.height(name) >= least_rows]
            if tall or (named and pattern != _TABLE_NAMES[-1]):
                return choose_vector(source.notes, None, tall or named, "tensor")
        present = [name for name, file in self.files.items() if file in self._folder.names]
        tall = [name for name in present if self.height(name) >= least_rows]
        if asked is None and tall and len(self.files) == 1:
            return tall[0]
        problem = "has no tensor " + (show(asked, 100) if asked else "named like a token table")
        if not tall:
            raise source.error(f"{problem}, and none has a row for each of {least_rows:,} tokens")
        listed = ", ".join(show(name, 100) for name in tall[:20])
        raise source.error(f"{problem}; choose with --vector from those tall enough: {listed}")

    def height(self, tensor: str) -> int:
        """Its rows; none if it is no matrix."""
        shape = self._opened(self.files[tensor])[1].get(tensor)
        if shape is None:
            problem = f"has no tensor {show(tensor, 100)}, though {_INDEX} says so"
            raise self.file_of(tensor).error(f"{problem}; fetch both again")
        return shape[0] if len(shape) == 2 else 0

    def _open(self, name: str) -> tuple[Source, dict[str, tuple[int, ...]]]:
        if name not in self._folder.names:
            problem = f"{_INDEX} names the file {show(name, 100)}, which is not in the folder"
            raise self._source.error(f"{problem}; fetch that one too")
        file = self._folder.open(name)
        choose_reader(file, self._options, Safetensors.name)  # names a Git LFS pointer and its like
        return file, tensor_shapes(file)

    def _files_by_tensor(self) -> dict[str, str]:
        names = self._folder.names
        if _INDEX in names and _SINGLE not in names:
            match read_json(index := self._folder.open(_INDEX), self._options):
                case {"weight_map": dict(files)} if all(type(f) is str for f in files.values()):
                    return files
            raise index.error("expected a 'weight_map' that gives the file of each tensor")
        found: dict[str, str] = {}
        for name in [_SINGLE] if _SINGLE in names else self._other_files():
            for tensor in self._opened(name)[1]:
                if found.setdefault(tensor, name) != name:
                    both = f"{show(found[tensor], 100)} and {show(name, 100)}"
                    raise self._source.error(
                        f"{both} both hold {show(tensor, 100)}; name the one to read {_SINGLE}"
                    )
        return found

    def _other_files(self) -> list[str]:
        names = self._folder.names
        if files := [name for name in names if name.endswith(".safetensors")]:
            return files
        if pickled := next(filter(_PICKLED.fullmatch, names), None):
            raise self._source.error(
                f"its weights ({show(pickled)}) are a Python pickle, which is never loaded because "
                f"it can run code; fetch the model's {_SINGLE}, or if you trust it, write one with "
                "transformers: AutoModel.from_pretrained(FOLDER).save_pretrained(FOLDER)"
            )
        raise self._source.error(f"expected weights in {_SINGLE}, found no safetensors file")
