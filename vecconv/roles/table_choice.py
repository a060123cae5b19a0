"""Which of several tables or matrices is meant."""

from collections.abc import Mapping, Sequence

from vecconv.core.errors import listed, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles import names
from vecconv.roles.asked import field_named
from vecconv.roles.fields import Field, Kind
from vecconv.roles.nodes import Path, dotted
from vecconv.roles.table_search import ends_in, is_entry, is_meant
from vecconv.roles.tables import FoundTable, Shape
from vecconv.roles.vector import choose_vector

POOL = (
    "it holds many matrices, as with a vector per token or per residue, or with batches. A table "
    "has one vector for each key, so pool each matrix first, as by its mean, or join the batches"
)
_MANY_MATRICES = 10


def choose_table(tables: Sequence[FoundTable], asked: str | None, notes: Notes) -> FoundTable:
    if asked is not None and not any(is_meant(t, asked) or ends_in(t, asked) for t in tables):
        for table in filter(lambda table: is_entry(table, asked), tables):
            name = dotted(table.vectors[0]) or table.name
            remedy = f"with --vector {name}" if name else "by leaving --vector out"
            raise notes.error(
                f"{show(asked, 100)} is one row of {table.shape.value}; read them all {remedy}"
            )
        if len(tables) > 1:
            raise _not_found(asked, [table.name for table in tables], notes)
    if exact := [table for table in tables if table.name == asked]:
        return exact[0]
    # Wider integers may be token ids, which must not stand in for vectors that the file lacks.
    first = tables[0].node
    is_wide = first.item_kind is Kind.INTEGER and not first.type_name.endswith("int8")
    if len(tables) == 1 and (asked or not (is_wide and tables[0].path)):
        return tables[0]
    matrices = [t.node for t in tables if t.node.shape and not names.is_weights(t.path)]
    is_alike = len({t.path[-1:] for t in tables}) == 1 < len(tables) and not tables[0].is_named
    is_many = is_alike or len(tables) >= _MANY_MATRICES
    if is_many and len(matrices) == len(tables) and len({node.width for node in matrices}) == 1:
        raise notes.error(
            f"{POOL}; --vector NAME reads one of {listed((t.name for t in tables), 3)}"
        )
    if sum(names.is_weights(t.path) for t in tables) > 1 and not any(t.is_named for t in tables):
        offered = listed((table.name for table in tables), 30)
        raise notes.error(f"it holds a model's layers: {offered}; choose with --vector NAME")
    places = {(*table.path, *inner): table for table in tables for inner in table.vectors or [()]}
    kinds = {
        at: Kind.FLOATS if _has_fractions(table, at) else Kind.INTEGERS
        for at, table in places.items()
    }
    return places[()] if () in places else places[choose_path(kinds, None, notes)]


def choose_path(kinds: Mapping[Path, Kind], asked: str | None, notes: Notes) -> Path:
    """Which of several matrices is meant, by what each holds and what it is called."""
    fields = [Field(path, kind, lambda _: ()) for path, kind in kinds.items()]
    if asked is None:
        return choose_vector(fields, ReadOptions(), notes)[0][0].path
    if (found := field_named(fields, asked)) is None:
        raise _not_found(asked, [each.name for each in fields], notes)
    return found.path


def choose_matrix(candidates: Sequence[str], asked: str | None, notes: Notes) -> str:
    return choose_path({(name,): Kind.FLOATS for name in candidates}, asked, notes)[0]


def _not_found(asked: str, offered: list[str], notes: Notes) -> Exception:
    return notes.error(
        f"has no field {show(asked)} that can hold vectors; those that can: {listed(offered, 30)}"
    )


def _has_fractions(table: FoundTable, path: Path) -> bool:
    """Unless it is seen to have only integers."""
    return len(path) > len(table.path) or table.shape is Shape.PACKED or table.node.has_fractions
