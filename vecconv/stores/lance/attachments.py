"""What a Lance table has that a version with other columns would lack."""

from pathlib import Path
from typing import Any

from vecconv.core.errors import show
from vecconv.core.store import Attachments
from vecconv.stores.lance.reading import TAG, description_of, without_tags


def attachments_of(dataset: Any, path: Path) -> Attachments:
    """Its configuration, tags and branches outlast any version."""
    fields = dataset.schema
    is_ours = description_of(fields).is_ours
    names = [f"the index {show(index.name, 200)}" for index in dataset.describe_indices()]
    ours = (without_tags(fields).metadata or {}) if is_ours else {}
    entries = (name for name in fields.metadata or {} if name != TAG and name not in ours)
    names += [f"the metadata {show(name.decode(errors='replace'), 200)}" for name in entries]
    for field in fields:
        if any(not name.startswith(TAG) for name in field.metadata or {}):
            names.append(f"the metadata of the column {show(field.name, 200)}")
        if not (field.nullable or is_ours):
            names.append(f"the rule that {show(field.name, 200)} is not null")
    return Attachments(tuple(names), f"lance.LanceDataset.drop({str(path)!r})", is_ours)
