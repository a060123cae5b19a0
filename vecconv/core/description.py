"""What the rows of a table mean, and its one JSON form. See docs/byte-layouts.md."""

import base64
import json
import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from importlib import import_module
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from vecconv.core.arrow_values import pyarrow
from vecconv.core.errors import VecconvError, show
from vecconv.core.limits import MAX_DIM

VERSION = 1
"""It rises only if an item changes its meaning. New items need none, as readers ignore them."""
MODEL = "model"
"""The entry of the metadata that names what made the vectors."""
PROMPT, STEPS = "model.prompt", "model.steps"
"""What the model read before each text, and what was then done, as in "embed 768, dim 256"."""
BEFORE_MAP = "before_map."
"""A map puts this before the name of each entry."""
BITS_MARK, SCALE_MARK = "vecconv.bits", "vecconv.scale"
"""Entries for `bits` and `scale`, in a file that has a place for metadata but none for these."""
FRAMEWORK_MARK = "vecconv.framework"
MEANING_MARK = "vecconv.description"
"""The same for the items in `_MEANING`, as JSON."""
_MEANING = ("metric", "settings", "further_vectors")
JSON_MARK = "vecconv.json_columns"
"""A JSON list of the text columns whose cells stand for JSON values, where they parse as such."""
BIT_METRICS = ("hamming", "jaccard")
ALIKE_ON_UNIT_ROWS = frozenset({"cosine", "dot", "l2"})
"""The metrics by which rows of length 1 rank the same."""

VectorKind = Literal["dense", "sparse", "multi"]
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_DTYPES = re.compile(r"bfloat16|float(16|32|64)|u?int(8|16|32|64)")


class VectorColumn(NamedTuple):
    """See `cells/further_vectors.py` for its cells."""

    kind: VectorKind
    metric: str | None = None
    dim: int | None = None
    """The width of each vector. The indices of a sparse one are below it."""
    modifier: str | None = None
    """How a search weighs sparse values, as in "idf"."""

    def completed_by(self, other: "VectorColumn | None") -> "VectorColumn":
        facts: list[Any] = [own or its for own, its in zip(self, other or self, strict=True)]
        return VectorColumn(*facts)


class NewerDescription(VecconvError):
    """Its items may not mean what they do here."""


@dataclass(frozen=True)
class Description:
    """Each item is stated, or else None or empty. A guess does not belong here."""

    dim: int | None = None
    dtype: np.dtype[Any] | None = None
    has_keys: bool | None = None
    _: KW_ONLY
    integer_keys: bool | None = None
    """The keys were integer ids, and a target that can hold integers stores them as such."""
    key_name: str | None = None
    vector_name: str | None = None
    """What the source calls the keys and the vectors."""
    text_name: str | None = None
    """The column that has each row's text, or '' if the user says that none has."""
    collection_name: str | None = None
    metric: str | None = None
    """What the rows are searched by: cosine, dot or l2, or else l1, hamming..."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    scale: float | None = None
    """All the values are int8, to be multiplied by this. Reading gives it to each batch."""
    bits: int | None = None
    """How many bits the rows were packed from. See `Schema.is_bits`."""
    framework: str | None = None
    column_types: Mapping[str, Any] = field(default_factory=dict)
    """The Arrow types of those columns that have one."""
    further_vectors: Mapping[str, VectorColumn] = field(default_factory=dict)
    """The columns that have vectors too."""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By a store's name: how its collection was set up, for a new one there. They are unchecked."""

    @property
    def model(self) -> str | None:
        return self.metadata.get(MODEL)

    @property
    def items(self) -> dict[str, Any]:
        """As the constructor takes them, and that of a subclass too."""
        return {spec.name: getattr(self, spec.name) for spec in fields(Description)}

    @property
    def metadata_without_recipe(self) -> dict[str, str]:
        """For other rows, which did not go the same way from their texts."""
        entries = self.metadata.items()
        return {e: t for e, t in entries if not (e in (PROMPT, STEPS) or e.startswith(BEFORE_MAP))}

    def metadata_after(self, step: str, *, starts_record: bool = False) -> dict[str, str]:
        """With a step that a question must take too, if steps are recorded for this table."""
        if not ((starts_record and self.model) or any(e.endswith(STEPS) for e in self.metadata)):
            return dict(self.metadata)
        return {**self.metadata, STEPS: ", ".join(filter(None, [self.metadata.get(STEPS), step]))}

    def with_matrix(self, name: str | None) -> Self:
        """If that is a further vector, it changes places with the matrix."""
        if not (name and name in self.further_vectors and self.vector_name):
            return self
        further = {self.vector_name: VectorColumn("dense", self.metric, self.dim)}
        further = ({} if self.bits or self.scale else further) | dict(self.further_vectors)
        new = further.pop(name)
        metadata = {e: text for e, text in self.metadata.items() if e not in (MODEL, PROMPT, STEPS)}
        own = replace(self, vector_name=name, metric=new.metric, dim=new.dim, metadata=metadata)
        return replace(own, further_vectors=further, dtype=None, scale=None, bits=None)

    def to_json(self) -> dict[str, Any]:
        found = {"version": VERSION}
        for name, item in _ITEMS.items():
            if (value := getattr(self, item.attribute)) is not None and not _is_empty(value):
                found[name] = item.write(value)
        return found

    @classmethod
    def from_json(cls, found: Any) -> Self:
        """A ValueError names the item that is malformed. Unknown items are ignored."""
        if type(found) is not dict or type(version := found.get("version", VERSION)) is not int:
            raise ValueError("expected an object with a whole number as its 'version'")
        if version > VERSION:
            raise NewerDescription(f"a description of version {version} needs a newer vecconv")
        items = {}
        for name, item in _ITEMS.items():
            try:
                if (value := found.get(name)) is not None:
                    items[item.attribute] = item.read(value)
            except (ValueError, TypeError, KeyError, OverflowError):
                raise ValueError(f"{show(name)} cannot be {show(str(value))}") from None
        return cls(**items)

    @property
    def marks(self) -> dict[str, str]:
        """The entries of metadata that `with_marks_read` takes out again."""
        bits = {} if self.bits is None else {BITS_MARK: str(self.bits)}
        bits |= {FRAMEWORK_MARK: self.framework} if self.framework else {}
        return bits | ({} if self.scale is None else {SCALE_MARK: f"{self.scale:.9g}"})

    @property
    def meaning_mark(self) -> dict[str, str]:
        found = Description(**{name: getattr(self, name) for name in _MEANING}).to_json()
        if self.further_vectors:  # of which a reader may choose another as the matrix
            found["vector"] = self.vector_name
        return {MEANING_MARK: json.dumps(found)} if len(found) > 1 else {}

    def with_marks_read(self) -> Self:
        """Other tools pass metadata on, so a scale holds only while the values are int8."""
        if not self.metadata.keys() & {BITS_MARK, SCALE_MARK, FRAMEWORK_MARK, MEANING_MARK}:
            return self
        metadata, bits, scale = dict(self.metadata), self.bits, self.scale
        with suppress(ValueError):
            bits = _count(8 * MAX_DIM)(int(metadata.pop(BITS_MARK, "")))
        if (text := metadata.pop(SCALE_MARK, "")) and self.dtype == np.int8:
            try:
                scale = _scale(float(text))
            except ValueError:
                raise ValueError(f"expected a number as {SCALE_MARK}, found {show(text)}") from None
        framework = metadata.pop(FRAMEWORK_MARK, self.framework)
        try:
            stated = Description.from_json(json.loads(metadata.pop(MEANING_MARK, "{}")))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the metadata {MEANING_MARK} is damaged: {error}") from None
        own = replace(stated, metadata=metadata).with_matrix(self.vector_name)
        meaning = {name: own.items[name] for name in _MEANING if own.items[name] not in (None, {})}
        return replace(
            self, metadata=own.metadata, bits=bits, scale=scale, framework=framework, **meaning
        )


def serialized_type(kind: Any) -> str:
    """An Arrow type as a schema of one field, in base64."""
    return base64.b64encode(pyarrow().schema([("", kind)]).serialize()).decode()


def deserialized_type(text: str) -> Any:
    pa = pyarrow()
    try:
        return pyarrow("ipc").read_schema(pa.py_buffer(base64.b64decode(text))).field(0).type
    except (pa.ArrowException, OSError, IndexError) as error:
        raise ValueError(f"{show(text)} is no Arrow type") from error


def texts_by_name(value: Any) -> dict[str, str]:
    return _each(_TEXT)(value)


def _is_empty(value: Any) -> bool:
    return isinstance(value, Mapping) and not value


def _checked(holds: Callable[[Any], bool]) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not holds(value):
            raise ValueError
        return value

    return read


_TEXT, _FLAG = _checked(lambda v: type(v) is str), _checked(lambda v: type(v) is bool)
_OBJECT = _checked(lambda v: isinstance(v, Mapping))


def _count(most: int) -> Callable[[Any], Any]:
    return _checked(lambda value: type(value) is int and 1 <= value <= most)


def _each(convert: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    return lambda value: {name: convert(item) for name, item in _OBJECT(value).items()}


def _scale(value: Any) -> float:
    if type(value) not in (int, float) or math.isnan(value) or abs(value) > _FLOAT32_MAX:
        raise ValueError
    return float(value)


def _dtype(name: Any) -> np.dtype[Any]:
    if _checked(lambda text: bool(_DTYPES.fullmatch(text)))(name) == "bfloat16":
        import_module("ml_dtypes")  # which teaches NumPy the name
    return np.dtype(str(name))


def _type_to_json(kind: Any) -> Any:
    with suppress(ValueError):
        if pyarrow().type_for_alias(str(kind)) == kind:
            return str(kind)
    return {"name": str(kind), "arrow": serialized_type(kind)}


def _type_from_json(value: Any) -> Any:
    if type(value) is str:
        return pyarrow().type_for_alias(value)
    return deserialized_type(_TEXT(value["arrow"]))


def _vector_to_json(column: VectorColumn) -> dict[str, Any]:
    return {name: item for name, item in column._asdict().items() if item is not None}


def _vector_from_json(value: Any) -> VectorColumn:
    kind = _checked(get_args(VectorKind).__contains__)(value["kind"])
    reads = {"metric": _TEXT, "dim": _count(2**32), "modifier": _TEXT}
    stated = {
        name: read(value[name]) for name, read in reads.items() if value.get(name) is not None
    }
    return VectorColumn(kind, **stated)


class _Item(NamedTuple):
    attribute: str
    read: Callable[[Any], Any]
    write: Callable[[Any], Any] = lambda value: value


_ITEMS = {
    "dim": _Item("dim", _count(MAX_DIM), int),
    "dtype": _Item("dtype", _dtype, lambda dtype: dtype.name),
    "has_keys": _Item("has_keys", _FLAG, bool),
    "integer_keys": _Item("integer_keys", _FLAG, bool),
    "key": _Item("key_name", _TEXT),
    "vector": _Item("vector_name", _TEXT),
    "text": _Item("text_name", _TEXT),
    "collection": _Item("collection_name", _TEXT),
    "metric": _Item("metric", _TEXT),
    "metadata": _Item("metadata", texts_by_name, dict),
    "scale": _Item("scale", _scale, float),
    "bits": _Item("bits", _count(8 * MAX_DIM), int),
    "settings": _Item("settings", _each(_OBJECT), _each(dict)),
    "framework": _Item("framework", _TEXT),
    "column_types": _Item("column_types", _each(_type_from_json), _each(_type_to_json)),
    "further_vectors": _Item("further_vectors", _each(_vector_from_json), _each(_vector_to_json)),
}
