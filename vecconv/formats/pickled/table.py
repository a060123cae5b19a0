"""The table in a pickle's value, as batches."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from vecconv.cells.keys import are_integer_ids, is_missing
from vecconv.cells.packed import unpacked
from vecconv.core.errors import VecconvError, listed, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.formats.pickled.cells import NotData, as_sequence
from vecconv.formats.pickled.nodes import ValueNode
from vecconv.formats.pickled.values import Budget, Instance, Name, OldText, described
from vecconv.formats.pickled.vectors import RowVectors, StridedMatrix, values_of
from vecconv.formats.support.labelled import Labels, labelled, leave_out, without_vectors
from vecconv.formats.support.stored_array import matrix_shape
from vecconv.roles import names
from vecconv.roles.fields import Kind, first_values
from vecconv.roles.nodes import FEW, Form, Node, Path, dotted
from vecconv.roles.table_choice import POOL, choose_table
from vecconv.roles.table_fields import Cells, NestedField, TableFields
from vecconv.roles.table_search import find_tables
from vecconv.roles.tables import FoundTable, Shape, row_list, whole_table
from vecconv.roles.vector import NoVectors

_LOOKED_AT = 10_000


def read_table(content: Any, budget: Budget, options: ReadOptions) -> Reading:
    source, root = budget.source, ValueNode(content, budget).joined()
    root = ValueNode([content], budget) if root.is_numbers else root
    _refuse_unknown_vectors(root, (), options.vector, budget)
    tables = find_tables(root, options.vector)
    table = choose_table(tables, options.vector, source.notes) if tables else whole_table(root)
    if table.shape is Shape.GROUPS_BY_ID and isinstance(table.node, ValueNode):
        table = replace(table, shape=Shape.VECTORS_BY_ID, node=table.node.ungrouped())
    others, rows = root.beside(table.path), table.rows
    if table.shape is Shape.PACKED and (counting := row_list(others)):
        rows = counting[1].count
    try:
        if not (tables or root.is_object or 0 < root.count <= FEW):
            raise NoVectors(f"{source.name}: found no vectors in it; it holds {described(content)}")
        fields = TableFields(table, rows, others, options, source.notes)
    except NoVectors as error:
        raise _why_none(root, budget) or error from None
    roles = fields.roles
    labels = Labels.of(
        roles, rows, source, lambda f: _cells(root, f, f is roles.key, budget, options)
    )
    if labels.keys and labels.facts["integer_keys"]:
        labels.facts["integer_keys"] = are_integer_ids(list(labels.keys()))
    if not options.needs_vectors:
        return labelled(source, without_vectors(rows), labels, options)
    vectors = _vectors(table, rows, fields, budget, options)
    faults = vectors.faults if isinstance(vectors, RowVectors) else None
    return labelled(source, values_of(source, vectors, options), labels, options, faults)


def _vectors(
    table: FoundTable, rows: int, fields: TableFields, budget: Budget, options: ReadOptions
) -> StridedMatrix | RowVectors:
    source, chosen = budget.source, [f for f in fields.roles.vector if isinstance(f, NestedField)]
    first = chosen[0]
    arrays = [f.node.raw for f in chosen if isinstance(f.node, ValueNode) and f.node.shape]
    if len(arrays) == len(chosen) and first.kind is not Kind.TEXT:
        budget.spend(sum(array.nbytes for array in arrays))
        if fields.roles.is_wide:
            for array in arrays:
                matrix_shape(source, replace(array.stored, shape=(1,)), "a column of the values")
            if first.kind is Kind.INTEGER and {f.kind for f in chosen[1:]} == {Kind.FLOAT}:
                source.notes.warn(
                    f"the column {show(first.name)} has integers, unlike the rest, but was read "
                    f"as a value; --key {first.name} reads it as the keys"
                )
            return StridedMatrix.of_columns(arrays)
        what = f"the array {show(first.name)}" if first.is_named else "the array"
        matrix_shape(source, arrays[0].stored, what)
        return StridedMatrix([arrays[0].with_axes([0, len(arrays[0].shape) - 1])])
    if fields.roles.is_wide:
        budget.spend(8 * rows * len(chosen))
        cells = list(zip(*(field.cells() for field in chosen), strict=True))
    elif table.shape is Shape.PACKED:
        raw = unpacked(table.node.value(), "base64") or b""
        size, rest = divmod(len(raw), rows)
        if rest or not size:
            raise source.error(f"{show(table.name)} is not base64 of {rows:,} vectors")
        cells = [raw[at : at + size] for at in range(0, len(raw), size)]  # type: ignore[misc]
    else:
        cells = list(first.cells())
    name = first.name if first.is_named and not fields.roles.is_wide else ""
    return RowVectors(name, cells, first_values(fields.fields), budget, options)


def _cells(
    root: ValueNode, field: NestedField, is_key: bool, budget: Budget, options: ReadOptions
) -> Cells | None:
    """Arrays of numbers stay in the file. Other cells must be seen, as they may not be data."""
    if field.node and field.node.item_kind in (Kind.INTEGER, Kind.FLOAT):
        return field.cells
    cells = list(field.cells())
    if is_key:
        return partial(iter, as_keys(root, cells))
    cells = root.plain(cells)
    kinds = set(map(type, cells))
    if NotData in kinds:
        what = next(cell for cell in cells if type(cell) is NotData)
        has_data = bool(kinds - {NotData, type(None)})
        leave_out(field.name, what, has_data, options, budget.source.notes)
        return None
    if float in kinds and len(kinds) > 1 and all(is_missing(c) for c in cells if type(c) is float):
        cells = [None if is_missing(cell) else cell for cell in cells]  # pandas' mark for null
    return partial(iter, cells)


def as_keys(node: ValueNode, cells: list[Any]) -> list[Any]:
    """Python 2's text is left for --encoding to decode."""
    if OldText in map(type, cells):
        cells = [cell.raw if type(cell) is OldText else cell for cell in cells]
    return node.plain(cells)


def _refuse_unknown_vectors(node: ValueNode, path: Path, asked: str | None, budget: Budget) -> None:
    """What is asked for, or named like the vectors, must be them."""
    is_meant = dotted(path) == asked if asked else names.vector_name(path) is names.VectorName.USUAL
    is_opaque = node.form is Form.OTHER and (is_meant or not path)
    if is_meant and node.is_object and type(node.raw) is Instance:
        is_opaque = not find_tables(ValueNode(node.raw, budget), None)
    if is_opaque and (what := _unknown_in(node.raw, budget)):
        raise _unknown_error(budget, dotted(path), what)
    for name, child in node.members if not path and node.count < FEW and not is_meant else ():
        if asked or not any(other.is_matrix and names.is_vectors([n]) for n, other in node.members):
            _refuse_unknown_vectors(child, (*path, name), asked, budget)


def _why_none(root: ValueNode, budget: Budget) -> VecconvError | None:
    def has_matrix(node: Node) -> bool:
        return node.is_matrix or any(child.is_matrix for child in node.children)

    if root.form is Form.FRAME:
        return None
    if root.children and all(map(has_matrix, root.children)):
        return budget.source.error(POOL)
    if what := _unknown_in(root.raw, budget):
        return _unknown_error(budget, "", what)
    if root.is_object and not any(child.count for child in root.children):
        return budget.source.error(f"found no vectors in it; it holds {listed(root.names)}")
    return None


def _unknown_in(value: Any, budget: Budget) -> str | None:
    """What the first object in it is, if that is only a name to us."""
    waiting = [value]
    for value in islice(waiting, _LOOKED_AT):
        if isinstance(value, Instance | Name):
            return described(value)
        items = value.values() if type(value) is dict else as_sequence(value, budget)
        waiting += islice(items or (), 64)
    return None


def _unknown_error(budget: Budget, name: str, unknown: str) -> VecconvError:
    return budget.source.error(
        f"{show(name, 100) if name else 'it'} holds {unknown}, which vecconv does not read: "
        "nothing that a pickle names is ever run. Save the vectors as an array, a dict or a frame"
    )
