"""Telling a table from the fields of one record, by what stands around it."""

from dataclasses import dataclass

from vecconv.formats.documents.names import (
    is_made_up,
    may_name_a_table,
    says_id,
    says_one_vector,
    says_text,
    says_vectors,
)
from vecconv.formats.documents.outline import FEW, Node, Path, beside, dotted
from vecconv.formats.documents.shapes import (
    Shape,
    Table,
    is_keyed_alike,
    is_vector,
    repeated_id,
    row_list,
    shape_by_id,
)
from vecconv.formats.support.choosing import is_never_vectors


@dataclass(frozen=True)
class Evidence:
    """What tells a table from one record."""

    root: Node
    second: Node | None
    """The document after it."""
    asked: str | None

    def table_at(self, path: Path, node: Node) -> Table | None:
        if shape := shape_by_id(node, path):
            table = Table(shape, path, node)
            return table if self._names_are_ids(table) else None
        if _has_rows(node, path) and self._lists_are_rows(path, node):
            return Table(Shape.LISTS, path, node)
        if node.is_string and is_vector(node, path) and self._is_matrix(path):
            return Table(Shape.PACKED, path, node)
        return None

    def is_sure(self, table: Table) -> bool:
        """The names of an object are ids beyond doubt."""
        node, others = table.node, beside(self.root, table.path)
        if node.count >= FEW or repeated_id(node):
            return True
        has_twin = any(is_keyed_alike(node, other) for _, other in others)
        return has_twin and not self._is_one_item(table.path)

    def _names_are_ids(self, table: Table) -> bool:
        node, path = table.node, table.path
        again = self.second and self.second.at(path)
        recur = again and 2 * len(set(again.names) & set(node.names)) >= len(node.names)
        if recur and not repeated_id(node) and not all(map(is_made_up, node.names)):
            return False
        if self.is_sure(table) or (self.asked == table.name and node.count > 1):
            return True
        texts = [at[-1] for at in self._scalars_beside(path) if says_text(at[-1])]
        if texts and (again or node.count == 1 or not all(map(may_name_a_table, texts))):
            return False
        if self._is_one_item(path) or any(
            says_id(name) and not child.count for name, child in node.members
        ):
            return False
        if all(map(is_made_up, node.names)):
            return True
        says_many = says_vectors(path) and not says_one_vector(path)
        if node.count == 1:
            return says_many or bool(again and not path and table.shape is Shape.RECORDS_BY_ID)
        widths = {child.count for child in node.children if child.is_numbers}
        return says_many or len(widths) < node.count

    def _lists_are_rows(self, path: Path, node: Node) -> bool:
        is_asked = self.asked == dotted(path)
        if not path or (is_never_vectors(path[-1]) and not is_asked):
            return not path
        has_id, is_alone = self._is_one_item(path), self.second is None
        is_labelled = any(
            other.is_list and other.count == node.count and (says_id(at[-1]) or says_text(at[-1]))
            for at, other in beside(self.root, path)
        )
        if says_one_vector(path):  # if it has several rows, they may be those of its tokens
            return not has_id and (is_labelled or (is_alone and node.count > 1))
        if is_labelled or node.count > 1:
            return is_asked or says_vectors(path) or (not has_id and (is_labelled or is_alone))
        return says_vectors(path) and not self._is_one_item(path, by_text=True)

    def _is_matrix(self, path: Path) -> bool:
        if says_one_vector(path) or self._is_one_item(path):
            return False
        return row_list(self.root, path) is not None

    def _is_one_item(self, path: Path, by_text: bool = False) -> bool:
        """An object around the path has an id of its own."""
        names = [at[-1] for at in self._scalars_beside(path)]
        return any(says_id(name) or (by_text and says_text(name)) for name in names)

    def _scalars_beside(self, path: Path) -> list[Path]:
        return [
            at
            for at, other in beside(self.root, path)
            if other.is_string or other.is_number or other.names[:1] == ["$oid"]
        ]


def _has_rows(node: Node, path: Path) -> bool:
    def is_row(row: Node) -> bool:
        if is_vector(row, path):
            return True
        cells = row.children if row.is_list else []
        return any(is_vector(cell, ()) for cell in cells) or sum(c.is_number for c in cells) > 1

    rows = [child for child in node.children if not child.is_null] if node.is_list else []
    return bool(rows) and 2 * sum(map(is_row, rows)) >= len(rows)
