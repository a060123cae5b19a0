"""A module or package per format family, what they share, the registry and detection."""

from typing import Any

from vecconv.cells import serialized


def _load_cell(content: bytes) -> Any:
    from vecconv.formats.pickled.reading import load_cell

    return load_cell(content)


serialized.load_file = _load_cell
