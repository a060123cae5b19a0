"""A folder that is one table, such as a model with its vocabulary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vecconv.core.source import Source


@dataclass(frozen=True)
class Folder:
    names: list[str]
    """The files directly in it."""
    open: Callable[[str], "Source"]
    """Open one of them. It is closed with the folder."""
