"""A model on sentence-transformers. Its files are vetted first, so that none of them is run."""

import hashlib
import json
import re
import sys
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from vecconv.core.batch import Array
from vecconv.core.errors import VecconvError, show
from vecconv.core.extras import import_extra
from vecconv.embedding.model import Model

_SUFFIXES = (".json", ".txt", ".model", ".codes", ".jinja", ".safetensors")
_METRICS = {"euclidean": "l2", "manhattan": "l1"}
_MODULE = re.compile(r"sentence_transformers(?:\.\w+)*\.(\w+)")
_WITHOUT_OWN_WEIGHTS = ("Transformer", "Pooling", "Normalize", "Dropout")
_WITH_WEIGHTS = ("Dense", "LayerNorm", "StaticEmbedding", "WeightedLayerPooling")
# Settings that bring in code, or files that were not vetted.
_FOREIGN = re.compile(
    "auto_map|use_kernels|kernel_config|quantization_config|gguf_file|adapter_kwargs"
    "|(base_model|tokenizer)_name_or_path"
)


class LocalModel(Model):
    def __init__(self, name: str, is_folder: bool) -> None:
        library = import_extra("sentence_transformers", "embed", "embedding texts")
        logging = import_module("transformers.utils.logging")
        snapshot_download = import_module("huggingface_hub").snapshot_download
        had_bars = logging.is_progress_bar_enabled()
        try:
            if not sys.stderr.isatty():
                logging.disable_progress_bar()
            patterns = [f"*{suffix}" for suffix in _SUFFIXES]
            folder = Path(name if is_folder else snapshot_download(name, allow_patterns=patterns))
            vet(folder)
            logging.disable_progress_bar()
            self._model = model = library.SentenceTransformer(
                str(folder),
                trust_remote_code=False,
                local_files_only=True,
                model_kwargs={"use_safetensors": True},
            )
            if {"image", "audio", "video"}.intersection(model.modalities):
                raise ValueError("it is not for text alone, and would open a text that is a URL")
        except Exception as error:  # the libraries raise all kinds
            said = show(" ".join(str(error).split()), 300)
            raise VecconvError(f"cannot load the model {show(name, 200)}: {said}") from None
        finally:
            if had_bars:
                logging.enable_progress_bar()
        self.version = _digest(folder) if is_folder else folder.name
        self.name = f"{folder.name}@{self.version[:12]}" if is_folder else name
        self.dim = model.get_embedding_dimension()
        self.metric = _METRICS.get(model.similarity_fn_name, model.similarity_fn_name)
        prompts = (model.prompts.get(kind) for kind in ("document", "passage", "corpus"))
        default = model.prompts.get(model.default_prompt_name, "")
        self.document_prompt = next(filter(None, prompts), default)
        self.query_prompt = model.prompts.get("query") or default
        self._lock = Lock()  # a tokenizer cannot be shared by threads

    def embed(self, texts: list[str], prompt: str, *, are_queries: bool = False) -> Array:
        encode = self._model.encode_query if are_queries else self._model.encode_document
        with self._lock:
            try:
                return np.asarray(encode(texts, prompt=prompt, show_progress_bar=False), np.float32)
            except RuntimeError as error:  # such as a full GPU
                raise VecconvError(f"{self.name} failed: {show(str(error), 300)}") from None

    def too_long(self, texts: list[str], prompt: str) -> list[bool]:
        found, most = [False] * len(texts), self._model.max_seq_length
        # A token takes a byte at least, but for the few that the tokenizer adds.
        long = [i for i, t in enumerate(texts) if most and len((prompt + t).encode()) + 8 > most]
        with self._lock:
            for at in long:
                tokens = self._model.tokenizer(prompt + texts[at], verbose=False)["input_ids"]
                found[at] = len(tokens) > most
        return found


def vet(folder: Path) -> None:
    """A ValueError says what would be run or unpickled."""
    if not any(folder.rglob("*.safetensors")):
        raise ValueError("it has no weights as safetensors, and pickled ones are never loaded")
    listing, places = folder / "modules.json", {folder}
    for module in json.loads(listing.read_bytes()) if listing.exists() else ():
        kind, place = _MODULE.fullmatch(module["type"]), folder / module["path"]
        if not kind or kind[1] not in (*_WITHOUT_OWN_WEIGHTS, *_WITH_WEIGHTS):
            raise ValueError(f"its module {module['type']} is not one that vecconv runs")
        if ".." in Path(module["path"]).parts or not place.is_relative_to(folder):
            raise ValueError(f"its module at {module['path']} lies outside it")
        if kind[1] in _WITH_WEIGHTS and not (place / "model.safetensors").exists():
            raise ValueError(f"{module['path']} has no safetensors, and pickles are never loaded")
        places.add(place)
    for place in places:
        for file in (*place.glob("*config*.json"), *place.glob("*.safetensors.index*.json")):
            json.loads(file.read_bytes(), object_hook=_vet_settings)


def _vet_settings(settings: dict[str, Any]) -> dict[str, Any]:
    for name, value in settings.items():
        is_kernel = "_implementation" in name and re.search("/|flash|kernel", str(value))
        if value and (is_kernel or _FOREIGN.fullmatch(name)):
            raise ValueError(f"its setting {name} asks for code or files from elsewhere")
    files = [*settings.get("weight_map", {}).values(), settings.get("transformers_weights")]
    if not all(file.endswith(".safetensors") for file in filter(None, files)):
        raise ValueError("it lists weights that are no safetensors")
    return settings


def _digest(folder: Path) -> str:
    """So that a model that was trained on in the same folder is another model."""
    whole = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix in _SUFFIXES and path.is_file() and not is_hidden:
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
