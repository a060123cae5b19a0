"""A collection's index settings. The client's models, which forbid other fields, check them."""

from collections.abc import Mapping
from typing import Any

from vecconv.core.extras import import_extra
from vecconv.core.notes import Notes
from vecconv.stores.support.settings import Check, allowed

Config = dict[str, Any]
OF_COLLECTION = ("hnsw_config", "quantization_config")
_OF_VECTOR = (*OF_COLLECTION, "on_disk")
_HNSW_DEFAULTS = {"m": 16, "ef_construct": 100, "full_scan_threshold": 10000}


def settings_of(config: Config, vectors: dict[str, Config], main: str) -> Config:
    """What a new collection would not have. The main vector's are under '', whatever its name."""
    found = _stated(config, OF_COLLECTION)
    hnsw = found.get("hnsw_config", {}).items()
    found["hnsw_config"] = {n: value for n, value in hnsw if value != _HNSW_DEFAULTS.get(n, 0)}
    own = {"" if name == main else name: _stated(its, _OF_VECTOR) for name, its in vectors.items()}
    found["vectors"] = {name: its for name, its in own.items() if its}
    found["payload_indexes"] = _without_nulls(config.get("payload_indexes"))
    return {name: value for name, value in found.items() if value}


def restore(
    settings: Mapping[str, Any], vectors: dict[str, Config], main: str, notes: Notes
) -> Config:
    """Give the vectors theirs, and return those of the collection."""
    checks = {name: _fits("CreateCollection", name) for name in OF_COLLECTION}
    checks |= dict.fromkeys(("vectors", "payload_indexes"), lambda value: type(value) is dict)
    kept = allowed({n: its for n, its in settings.items() if n != "metadata"}, checks, notes)
    own = kept.pop("vectors", {})
    checks = {name: _fits("VectorParams", name, size=1, distance="Dot") for name in _OF_VECTOR}
    for name, its in vectors.items():
        its |= allowed(own.get("" if name == main else name), checks, notes)
    indexes = kept.pop("payload_indexes", {})
    checks = {name: _fits("CreateFieldIndex", "field_schema", field_name=name) for name in indexes}
    return kept | {"payload_indexes": allowed(indexes, checks, notes)}


def _fits(model: str, name: str, **others: Any) -> Check:
    def check(value: Any) -> bool:
        models = import_extra("qdrant_client.http.models", "qdrant", "Qdrant")
        try:
            getattr(models, model)(**others, **{name: value})
        except ValueError:
            return False
        return value is not None

    return check


def _stated(config: Config, names: tuple[str, ...]) -> Config:
    return {name: _without_nulls(config[name]) for name in names if config.get(name)}


def _without_nulls(value: Any) -> Any:
    if type(value) is not dict:
        return value
    return {name: _without_nulls(item) for name, item in value.items() if item is not None}
