"""An Arrow table's fields, as the chooser of roles takes them."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from vecconv.core.column import ArrowColumn
from vecconv.core.errors import show
from vecconv.core.limits import BATCH_BYTES
from vecconv.core.notes import Notes
from vecconv.formats.support.arrow_lists import (
    field_names,
    innermost_list,
    is_dense_or_sparse,
    is_plain_list,
    may_be_sparse,
    number_type,
)
from vecconv.formats.support.arrow_paths import (
    ArrowInput,
    Place,
    is_bytes,
    is_float,
    is_text,
    is_whole,
)
from vecconv.roles.fields import SAMPLED_VECTORS, Declared, Field, Kind, kind_of
from vecconv.roles.names import is_unnamed_index


def fields_of(
    table: ArrowInput, places: Mapping[str, Place], declared: Mapping[str, Declared], notes: Notes
) -> list[Field]:
    if repeated := [name for name, count in Counter(table.fields.names).items() if count > 1]:
        raise notes.error(f"more than one column is named {show(repeated[0])}; rename them")
    return [
        Field(
            place.path,
            _kind(table, place),
            partial(first_cells, table, place),
            declared.get(name),
            is_named=not is_unnamed_index(name),
        )
        for name, place in places.items()
    ]


def first_cells(table: ArrowInput, place: Place, count: int) -> list[Any]:
    """Fewer where they are long."""
    if place.numbers is not None:
        return list(place.numbers[:count])
    cells: list[Any] = []
    size = 0
    for piece in place.pieces(table):
        (piece := piece.slice(0, count - len(cells))).validate(full=not is_text(piece.type))
        cells += cells_of(piece)
        if len(cells) >= count or (size := size + piece.nbytes) > BATCH_BYTES:
            break
    return cells


def cells_of(column: Any) -> list[Any]:
    """Python's values. Floats keep their width, and text that is not UTF-8 comes as bytes."""
    if is_float(column.type) and column.type.bit_width < 64:
        return list(column.to_numpy(zero_copy_only=False))
    if not is_text(column.type):
        return list(ArrowColumn(column))
    try:
        return list(column.to_pylist())
    except UnicodeError:
        return list(column.cast("large_binary").to_pylist())


def _kind(table: ArrowInput, place: Place) -> Kind:
    kind = place.kind
    if is_float(kind) or is_whole(kind):
        return Kind.FLOAT if is_float(kind) else Kind.INTEGER
    if is_text(kind) or str(kind) == "extension<arrow.uuid>":
        return Kind.TEXT
    if is_bytes(kind):
        return Kind.BYTES
    if may_be_sparse(kind) and not is_dense_or_sparse(kind):
        return Kind.SPARSE
    names = field_names(kind)
    if innermost_list(kind):
        # A list of lists may be a batch of one, or a vector for each token.
        is_plain = names or is_plain_list(kind)
        if not is_plain and kind_of(first_cells(table, place, SAMPLED_VECTORS)) is Kind.MULTI:
            return Kind.MULTI
        return Kind.FLOATS if is_float(number_type(kind)) else Kind.INTEGERS
    if any(name.startswith("$") for name in names):  # extended JSON's ids and bytes
        return kind_of(first_cells(table, place, SAMPLED_VECTORS))
    return Kind.OBJECT if names else Kind.NULL if str(kind) == "null" else Kind.OTHER
