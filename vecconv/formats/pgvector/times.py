"""Arrow's dates, times and durations, measured as PostgreSQL measures its own."""

from dataclasses import dataclass
from typing import Any

from vecconv.core.arrow_values import pyarrow
from vecconv.core.column import ArrowColumn, to_arrow, type_of
from vecconv.core.errors import show
from vecconv.formats.pgvector.cells import CopyCells

_DAY = 86_400 * 10**9
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_YEAR_2000 = 10_957 * _DAY
_YEAR_1 = -719_162 * _DAY


@dataclass(frozen=True)
class TimeType:
    """PostgreSQL counts ticks from an epoch. Both are given in nanoseconds, the epoch from 1970."""

    name: str
    tick: int
    epoch: int
    ticks: range


_DATE = TimeType("date", _DAY, _YEAR_2000, range(-2_451_545, 2_145_031_949))
_TIMESTAMP = TimeType(
    "timestamp", 1000, _YEAR_2000, range(-211_813_488 * 10**9, 9_223_371_331_200 * 10**6)
)
_TIME = TimeType("time", 1000, 0, range(_DAY // 1000 + 1))
_INTERVAL = TimeType("interval", 1000, 0, range(-(1 << 63), 1 << 63))


def value_type(kind: Any) -> Any:
    """The Arrow type less any encoding, and any extension but those that PostgreSQL has too."""
    types = pyarrow().types
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return value_type(kind.value_type)
    known = getattr(kind, "extension_name", None) in (None, "arrow.uuid", "arrow.json")
    return kind if known else value_type(kind.storage_type)


def time_type(kind: Any) -> TimeType | None:
    types, kind = pyarrow().types, value_type(kind)
    if types.is_date(kind):
        return _DATE
    if types.is_timestamp(kind):
        return _TIMESTAMP
    return _TIME if types.is_time(kind) else _INTERVAL if types.is_duration(kind) else None


def to_ticks(cells: CopyCells, target: TimeType) -> list[int | None]:
    """The counts that binary COPY holds. A time that has none is refused."""
    counts: list[int | None] = []
    for row, moment in enumerate(_nanoseconds(cells)):
        if moment is not None and moment % target.tick:
            remedy = "write --to pgvector, which keeps every digit for a text column, or "
            raise cells.refusal(row, f"a time finer than PostgreSQL's {target.name}", remedy)
        counts.append(None if moment is None else _ticks(cells, row, moment, target))
    return counts


def from_ticks(counts: list[int | None], target: TimeType, kind: Any) -> ArrowColumn:
    unit = _unit(kind := value_type(kind))
    own = [None if n is None else (n * target.tick + target.epoch) // unit for n in counts]
    return ArrowColumn(pyarrow().array(own, _integers(kind)).view(kind))


def check_times_as_text(cells: CopyCells) -> None:
    kind = type_of(cells.batch.columns[cells.name])
    if kind is None or (target := time_type(kind)) is None:
        return
    for row, moment in enumerate(_nanoseconds(cells)):
        if moment is None:
            continue
        _ticks(cells, row, moment, target)
        if target.epoch and moment < _YEAR_1:
            raise cells.refusal(row, "a time before the year 1", "write --to pgvector-bin, or ")
        if moment % target.tick:
            what = f"that PostgreSQL will round in a column of type {target.name}"
            cells.notes.tally(f"cells of {show(cells.name)} {what}", cells.batch.place(row))


def _ticks(cells: CopyCells, row: int, moment: int, target: TimeType) -> int:
    if (count := (moment - target.epoch) // target.tick) not in target.ticks:
        raise cells.refusal(row, f"a time out of the range of PostgreSQL's {target.name}")
    return count


def _nanoseconds(cells: CopyCells) -> list[int | None]:
    column, pa = cells.batch.columns[cells.name], pyarrow()
    array = to_arrow(column, type_of(column))
    while array.type != value_type(array.type):
        if pa.types.is_run_end_encoded(array.type):
            array = pyarrow("compute").run_end_decode(array)
        else:
            array = array.storage if hasattr(array, "storage") else array.dictionary_decode()
    unit, counts = _unit(array.type), array.view(_integers(array.type)).to_pylist()
    return [None if count is None else count * unit for count in counts]


def _unit(kind: Any) -> int:
    if pyarrow().types.is_date(kind):
        return _DAY if kind.bit_width == 32 else _NANOSECONDS["ms"]
    return _NANOSECONDS[kind.unit]


def _integers(kind: Any) -> Any:
    return pyarrow().int32() if kind.bit_width == 32 else pyarrow().int64()
