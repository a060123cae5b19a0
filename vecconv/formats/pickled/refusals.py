"""Why a pickle has no vectors that can be read."""

from itertools import islice
from typing import Any

from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.source import Source
from vecconv.formats.documents.names import says_vectors
from vecconv.formats.pickled.cells import NotData, as_sequence
from vecconv.formats.pickled.tables import Contents
from vecconv.formats.pickled.values import Budget, Instance, Name, described
from vecconv.formats.pickled.vectors import (
    is_matrix,
    mostly,
    sample,
)
from vecconv.formats.support.choosing import is_never_vectors

_LOOKED_AT = 10_000
POOL = (
    "it holds many matrices, as with a vector per token or per residue, or with batches. A table "
    "has one vector for each key, so pool each matrix first, as by its mean, or join the batches"
)


def refuse_stand_in(source: Source, found: Contents) -> None:
    """What is named like the vectors must be them."""
    fields = {(*t.path, name): cells for t in found.tables for name, cells in t.fields.items()}
    for path, value in (found.others | fields).items():
        if path and path[-1] and says_vectors(path) and not is_never_vectors(path[-1]):
            if unknown := unknown_in(value, found.budget):
                raise unknown_error(source, ".".join(path), unknown)
            if found.tables and (items := as_sequence(value, found.budget)) is not None:
                held = described(next(iter(sample(items)), None))
                raise source.error(
                    f"{show('.'.join(path))} holds {held} where a vector should be; if the vectors "
                    "are elsewhere, say so with --vector"
                )


def none_found(source: Source, found: Contents) -> VecconvError:
    for table in found.tables:
        if table.is_series:
            return source.error("found no vectors in it; each series has single values")
        return source.error(
            f"found no column that holds vectors, nor numbered columns without a gap, among "
            f"{listed(table.fields)}; name a column for each value with --vector A,B,C"
        )
    for path, value in found.others.items():
        items = value.values() if type(value) is dict else as_sequence(value, found.budget)
        if mostly(_has_matrix, sample(items or ())):
            return source.error(POOL)
        if unknown := unknown_in(value, found.budget):
            return unknown_error(source, ".".join(path), unknown)
    held = [".".join(path) or described(value) for path, value in found.others.items()]
    return source.error(f"found no vectors in it; it holds {listed(held)}")


def _has_matrix(value: Any) -> bool:
    members = value.values() if type(value) is dict else value if type(value) is tuple else ()
    return is_matrix(value) or any(map(is_matrix, sample(members)))


def unknown_in(value: Any, budget: Budget) -> str | None:
    """What the first object in it is, if that is only a name to us."""
    waiting = [value]
    for value in islice(waiting, _LOOKED_AT):
        if isinstance(value, Instance | Name | NotData):
            return str(value) if isinstance(value, NotData) else described(value)
        items = value.values() if type(value) is dict else as_sequence(value, budget)
        waiting += sample(items or ())
    return None


def unknown_error(source: Source, name: str, unknown: str) -> VecconvError:
    return source.error(
        f"{show(name, 100) if name else 'it'} holds {unknown}, which vecconv does not read: "
        "nothing that a pickle names is ever run. Save the vectors as an array, a dict or a frame"
    )
