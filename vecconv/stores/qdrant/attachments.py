"""What a collection has beyond its points, and would lose if it were dropped."""

from collections.abc import Iterable, Iterator

from vecconv.core.batch import VECTOR_NAME
from vecconv.core.errors import show
from vecconv.core.store import Attachments
from vecconv.stores.qdrant.points import Config, vector_settings
from vecconv.stores.support.documents.cells import OURS, CollectionDescription
from vecconv.stores.support.documents.temporary_names import is_temporary

_NO_SETTINGS = ("vectors", "sparse_vectors", "metadata", "size", "distance", "payload_indexes")


def attachments_of(
    name: str, stored: str, config: Config, usual: Config, indexes: Iterable[str], aliases: Config
) -> Attachments:
    """`stored` is the collection that the name stands for. `usual` is the config of a new one."""
    metadata = config.get("metadata") or {}
    is_ours = CollectionDescription.in_metadata(metadata).dim is not None
    vectors = vector_settings(config)
    is_our_vector = is_ours and len(vectors) == 1 and VECTOR_NAME not in vectors
    our_alias = name if is_temporary(stored) else None
    kinds = {
        "the payload index": indexes,
        "the vector name": () if is_our_vector else filter(None, vectors),
        "the sparse vector": config.get("sparse_vectors") or (),
        "the setting": dict.fromkeys(_own_settings(config, usual)),
        "the metadata": (field for field in metadata if not field.startswith(OURS)),
        "the alias": (a for a, its in aliases.items() if its == stored and a != our_alias),
    }
    names = tuple(f"{kind} {show(its, 200)}" for kind, all_ in kinds.items() for its in all_)
    return Attachments(names, f"client.delete_collection({stored!r})", is_ours)


def _own_settings(config: Config, usual: Config) -> Iterator[str]:
    usual_vector = vector_settings(usual).get("", {})
    pairs = [(config, usual), *((its, usual_vector) for its in vector_settings(config).values())]
    for settings, defaults in pairs:
        for name, value in settings.items():
            if name not in _NO_SETTINGS and value not in (None, defaults.get(name)):
                yield name
