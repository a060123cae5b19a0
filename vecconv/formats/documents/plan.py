"""Which fields the records made from a table have, and which of those is the key."""

from dataclasses import dataclass, field, replace

from vecconv.core.batch import KEY_NAME, VECTOR_NAME
from vecconv.core.errors import counted, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.documents.blocks import Block
from vecconv.formats.documents.by_columns import BY_ROWS
from vecconv.formats.documents.cells import Cells, cells_after_ids, find_cells
from vecconv.formats.documents.finding import inner_name
from vecconv.formats.documents.names import says_id
from vecconv.formats.documents.outline import Node, Path, dotted, outline
from vecconv.formats.documents.shapes import Shape, repeated_id
from vecconv.formats.documents.text import Text
from vecconv.formats.support.choosing import KeyCandidates, choose_key

ENTRY_NAME = "entry name"
"""The field for the names of an object's entries, where they are the keys."""


@dataclass
class Plan:
    vector: str | None = None
    """None leaves the choice among the fields of a row to the reader."""
    key: str = ""
    names: str | None = None
    """The field that gets the names of an object's entries, unless each record repeats its own."""
    spread: Path | None = None
    """A parallel list of records, whose fields become those of the rows."""
    cells: Cells | None = None
    taken: set[str] = field(default_factory=set)

    spread_names: set[str] = field(default_factory=set)

    def parallel_name(self, path: Path) -> str:
        """A list must not lose its items to a field of the records beside it."""
        name = dotted(path)
        return f"document.{name}" if name in self.spread_names else name

    def shared_name(self, path: Path) -> str:
        """The `id` of a response is not that of its rows."""
        name = dotted(path)
        return f"document.{name}" if name in self.taken else name


def make_plan(text: Text, block: Block, options: ReadOptions, notes: Notes) -> Plan:
    table, plan = block.table, Plan()
    if table.shape is Shape.LISTS:
        plan.cells = find_cells(text, table.node, block.header)
        # Under a name such as `embeddings`, or beside other lists, the rows are vectors.
        is_bare = not (plan.cells or table.is_named or block.parts.parallel)
        if is_bare and options.key is None and (cells := cells_after_ids(text, table.node)):
            notes.warn(
                "the first item of each row, a distinct integer, was read as its key; "
                "--key '' reads it as a value"
            )
            plan.cells, options = cells, replace(options, key=cells.names[0])
    elif not table.path and any(entry.is_numbered for entry in table.node.children):
        notes.warn(
            "each object of numbers was read as a vector; if they are a table's columns, " + BY_ROWS
        )
    if table.shape is Shape.RECORDS_BY_ID or (plan.cells and not plan.cells.values):
        plan.vector = inner_name(table, options.vector)
    else:
        plan.vector = table.name or VECTOR_NAME
        if asked := inner_name(table, options.vector):
            raise notes.error(
                f"has no field {show(asked)} that can hold vectors; they are the rows of "
                f"{show(table.name) if table.path else 'its list'}, so leave --vector out"
            )
    plan.spread = _spread(block)
    spread = dict(block.parts.parallel).get(plan.spread or ())
    plan.spread_names = {name for row in spread.children for name in row.names} if spread else set()
    fields = _row_fields(text, block, plan)
    plan.taken = {KEY_NAME, VECTOR_NAME, *fields}
    if options.key is None:
        _refuse_mismatched_ids(block, notes)
        plan.key = _key_by_id(block, fields) if table.is_by_id else _key(block, fields, notes)
        plan.key = plan.key or _first_of_pair(plan.cells)
    else:
        plan.key = _asked_key(block, plan, fields, options.key)
    if table.is_by_id and not repeated_id(table.node):
        usual = "index" if all(name.isdigit() for name in table.node.names) else "key"
        plan.names = ENTRY_NAME if plan.key == ENTRY_NAME or usual in fields else usual
    ids = [path for path, node in block.parts.shared if says_id(path[-1])]
    if ids and not plan.key and options.key is None:
        notes.warn(
            f"the rows have no keys, as {show(dotted(ids[0]))} is the same for all in a document; "
            f"--key {dotted(ids[0])} makes keys of it and each row's index"
        )
    return plan


def _spread(block: Block) -> Path | None:
    lists = [(path, node) for path, node in block.parts.parallel if node.is_list]
    if any(says_id(path[-1]) for path, _ in lists):
        return None
    records = [(p, node) for p, node in lists if node.children and node.children[0].is_object]
    if block.table.shape is not Shape.PACKED:
        records = [(p, node) for p, node in records if any(map(says_id, node.children[0].names))]
    return records[0][0] if len(records) == 1 else None


def _row_fields(text: Text, block: Block, plan: Plan) -> dict[str, list[Node]]:
    """The fields that differ from row to row, each with its first values."""
    fields: dict[str, list[Node]] = {}
    records = block.table.node.children if block.table.shape is Shape.RECORDS_BY_ID else []
    for path, node in block.parts.parallel:
        if path == plan.spread:
            records = node.children
        else:
            fields[plan.parallel_name(path)] = node.children or _first_numbers(text, node)
    for record in records:
        for name, value in record.members:
            fields.setdefault(name, []).append(value)
    if plan.cells:
        fields |= {plan.cells.names[n]: [cell] for n, cell in plan.cells.others.items()}
    return fields


def _first_numbers(text: Text, node: Node) -> list[Node]:
    numbers, at = [], node.start
    for _ in range(min(node.count, 8)):
        numbers.append(outline(text, at + 1))
        at = text.next_byte(numbers[-1].end)[0]
    return numbers


def _last_name(name: str) -> str:
    return name.rpartition(".")[2].strip("_").lower()


def _is_counting(values: list[str | None]) -> bool:
    return values == list(map(str, range(len(values))))


def _refuse_mismatched_ids(block: Block, notes: Notes) -> None:
    for path, node in block.parts.mismatched:
        if says_id(path[-1]):
            raise notes.error(
                f"{show(dotted(path))} has {counted(node.count, 'item')}, but there are "
                f"{counted(block.rows, 'vector')}; to read those without it, pass --key ''"
            )


def _key_by_id(block: Block, fields: dict[str, list[Node]]) -> str:
    """The names of the entries, unless they only number rows that have ids."""
    names = block.table.node.names
    if own := repeated_id(block.table.node):
        return own
    ids = sorted((n for n in fields if says_id(_last_name(n))), key=lambda n: _last_name(n) != "id")
    if not (ids and all(name.isdigit() for name in names)):
        return ENTRY_NAME
    is_plain = _last_name(ids[0]) == "id" or (len(ids) == 1 and _is_counting([*names]))
    return ids[0] if is_plain else ENTRY_NAME


def _key(block: Block, fields: dict[str, list[Node]], notes: Notes) -> str:
    by_name = {_last_name(name): name for name in fields}
    by_name = by_name if len(by_name) == len(fields) else {name: name for name in fields}
    texts = [short for short, name in by_name.items() if any(v.is_string for v in fields[name])]
    ids = [short for short in by_name if says_id(short)]
    if "index" in by_name and not ids:
        index = by_name["index"]
        if "index" in texts or not (texts or _is_counting([v.short_text for v in fields[index]])):
            return index
    if len(ids) == 1:
        return by_name[ids[0]]
    found = KeyCandidates(texts, [short for short in ids if short not in texts])
    chosen = choose_key(notes, None, found, "field")
    return by_name[chosen] if chosen else ""


def _first_of_pair(cells: Cells | None) -> str:
    """In `[7, [0.5, 1.5]]`, the integer is the key."""
    if not cells or cells.is_named or cells.values or len(cells.names) != 2:
        return ""
    return cells.names[0] if cells.others[0].head.isdigit() else ""


def _asked_key(block: Block, plan: Plan, fields: dict[str, list[Node]], asked: str) -> str:
    """A path may be given in full, or by its last name."""
    shared = {dotted(path): plan.shared_name(path) for path, _ in block.parts.shared}
    if asked in fields or not asked:
        return asked
    for prefix in (block.table.name, dotted(plan.spread or ())):
        if asked.startswith(f"{prefix}.") and prefix:
            return asked.removeprefix(f"{prefix}.").removeprefix("*.")
    return shared.get(asked) or {_last_name(name): name for name in fields}.get(asked, asked)
