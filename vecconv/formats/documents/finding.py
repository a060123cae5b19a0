"""Whether a file is a document that holds a table, and which of its tables is meant."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.source import Source
from vecconv.formats.documents.evidence import Evidence
from vecconv.formats.documents.names import says_vectors
from vecconv.formats.documents.outline import Node, Outliner, Path, dotted
from vecconv.formats.documents.series import Series
from vecconv.formats.documents.shapes import Shape, Table, is_vector, vector_fields
from vecconv.formats.documents.text import HEAD_BYTES, PIECE_BYTES, Broken, CutShort, Text
from vecconv.formats.support.choosing import choose_vector, is_never_vectors


def is_document(source: Source, start: int, asked: str | None) -> bool:
    """It holds a table, or is too long to be read as a record. Only its head is looked at."""
    text = Text(source, HEAD_BYTES)
    series = Series(text, start)
    root, is_too_long = Node(series.first), False
    try:
        Outliner(text).fill(root)
    except Broken as fault:
        if _is_one_of_lines(text, root):
            return False
        is_too_long = isinstance(fault, CutShort) and bool(text.read(HEAD_BYTES - 1, 1))
    if is_too_long and root.is_object:
        return True
    # The next document can only speak against a table.
    if not find_tables(Evidence(root, None, asked)) and not _is_lone_entry(root):
        return False
    return bool(find_tables(Evidence(root, second_document(text, series, root), asked)))


def second_document(text: Text, series: Series, first: Node) -> Node | None:
    second = None
    with suppress(Broken):
        if first.end and (start := series.after(first.end)):
            Outliner(text).fill(second := Node(start))
    return second


def _is_lone_entry(root: Node) -> bool:
    """`{id: record}` on each line shows only in the second line."""
    return root.is_object and root.count == 1 and root.children[0].is_object


def _is_one_of_lines(text: Text, root: Node) -> bool:
    """The next line starts as the first does, which is then a damaged record."""
    at, opening = root.start, root.head.partition(b":")[0]
    while piece := text.read(at, PIECE_BYTES):
        if (end := piece.find(b"\n")) >= 0:
            return text.read(at + end + 1, len(opening)) == opening
        at += len(piece)
    return False


@dataclass
class _Contents:
    tables: list[Table] = field(default_factory=list)
    others: list[tuple[Path, Node]] = field(default_factory=list)
    """The fields outside them."""

    def gather(self, evidence: Evidence, path: Path, node: Node) -> None:
        if table := evidence.table_at(path, node):
            self.tables.append(table)
        elif node.is_object and node.count == len(node.children) and (node.end or not path):
            for name, child in node.members:
                self.gather(evidence, (*path, name), child)
        else:
            self.others.append((path, node))

    def record_vectors(self) -> Iterator[tuple[Path, Node]]:
        """What the reader of records could take for the vectors."""
        for path, node in self.others:
            if is_vector(node, path):
                yield path, node
            elif node.is_list:
                yield from (((*path, *inner), node) for inner in vector_fields(node))


def find_tables(evidence: Evidence) -> list[Table]:
    """The tables to choose from, or none if the document is to be read as a record."""
    found, root, asked = _Contents(), evidence.root, evidence.asked
    if root.is_object and root.children and all(child.is_numbers for child in root.children):
        return []
    found.gather(evidence, (), root)
    tables = [t for t in found.tables if t.path or not _is_keyed_json(t)]
    if asked is not None:
        if meant := [table for table in tables if _is_meant(table, asked)]:
            return meant
        if any(_lies_in(asked, path) for path, _ in found.others if path):
            return []
        one_entry = [table for table in tables if _entry_named(table, asked)]
        return [] if one_entry and not evidence.is_sure(one_entry[0]) else tables
    rivals = [(at, node) for at, node in found.record_vectors() if not is_never_vectors(at[-1])]
    if packed := [table for table in tables if table.shape is Shape.PACKED]:
        return packed if all(node.is_list and not node.is_numbers for _, node in rivals) else []
    if any(says_vectors(path) for path, _ in rivals):
        return []
    if named := [table for table in tables if table.is_named]:
        return named
    if any(says_vectors(path) for path, _ in found.others):
        return []
    return [table for table in tables if all(_labels_rows(node, table) for _, node in rivals)]


def _labels_rows(node: Node, table: Table) -> bool:
    """A list of fractions is as likely to be the vector of a record."""
    return node.is_numbers and node.count == table.node.count and b"." not in node.head


def _is_keyed_json(table: Table) -> bool:
    """The format `json` reads it."""
    return table.shape is Shape.VECTORS_BY_ID and any(c.is_numbers for c in table.node.children)


def _lies_in(asked: str, path: Path) -> bool:
    """Either is a part of the other."""
    one, other = asked.lower().replace("[", ".") + ".", dotted(path).lower() + "."
    return one.startswith(other) or other.startswith(one)


def _entry_named(table: Table, asked: str) -> bool:
    return any(_lies_in(asked, (*table.path, name)) for name in table.node.names)


def _is_meant(table: Table, asked: str) -> bool:
    if f"{table.name}.".lower().startswith(f"{asked}.".lower()):
        return True
    if table.shape is Shape.RECORDS_BY_ID:
        inner = inner_name(table, asked) or ""
        return any(_lies_in(inner, (name,)) for c in table.node.children for name in c.names)
    # Rows with named cells have their vector in one of those.
    return table.shape is Shape.LISTS and asked.lower().startswith(f"{table.name}.".lstrip("."))


def inner_name(table: Table, asked: str | None) -> str | None:
    """A path within a row, which may be given with or without the table's own."""
    if asked is None or f"{table.name}.".lower().startswith(f"{asked}.".lower()):
        return None
    return asked.removeprefix(f"{table.name}.").removeprefix("*.")


def choose_table(notes: Notes, tables: list[Table], asked: str | None) -> Table:
    by_name = {table.name: table for table in tables}
    if asked is not None and not any(_is_meant(table, asked) for table in tables):
        for table in tables:
            if _entry_named(table, asked):
                fields = vector_fields(table.node) if table.shape is Shape.RECORDS_BY_ID else []
                raise notes.error(
                    f"{show(asked, 100)} is one row of {table.shape.value}; read them all with "
                    f"--vector {dotted(fields[0]) if fields else table.name}"
                )
        if len(tables) > 1 or tables[0].shape not in (Shape.RECORDS_BY_ID, Shape.LISTS):
            raise notes.error(
                f"has no field {show(asked)} that can hold vectors; "
                f"those that can: {listed(by_name, 30)}"
            )
    if len(tables) == 1:
        return tables[0]
    return by_name.get(asked or "") or by_name[choose_vector(notes, None, list(by_name), "field")]
