"""What stands in for a call. A few names get a value made by our own code; the rest stay names."""

import datetime as dt
from array import array
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from vecconv.core.column import plain
from vecconv.formats.pickled.arrays import PickledType, Strided
from vecconv.formats.pickled.values import Blob, Budget, Floats, Instance, Name, Unordered, as_bytes

Rebuilder = Callable[..., Any]

_SAFE_KEYS = frozenset({str, bytes, bool, float, type(None)})
_OLD_MODULES = (
    ("numpy.core.", "numpy._core."),
    ("__builtin__.", "builtins."),
    ("copy_reg.", "copyreg."),
)


def named(module: Any, name: Any) -> Name:
    if not (isinstance(module, str) and isinstance(name, str)) or len(module) + len(name) > 1000:
        raise ValueError("a class has no name")
    path = f"{module}.{name}"
    for old, new in _OLD_MODULES:
        if path.startswith(old):
            return Name(new + path.removeprefix(old))
    return Name(path)


def instance(function: Any, arguments: Any) -> Instance:
    if type(arguments) is not tuple:
        raise ValueError("a call has no arguments")
    return Instance(function.path if type(function) is Name else function.name, arguments)


def size_of(arguments: tuple[Any, ...]) -> int:
    """At most the work of making one value from them."""
    size = 8 * len(arguments)
    for each in arguments:
        if isinstance(each, str | bytes | list | dict):
            size += len(each)
        elif type(each) is Blob:
            size += each.size
    return size


def set_items(target: Any, flat: list[Any]) -> None:
    if type(target) is not dict:
        add_items(target, flat)
        return
    keys = flat[::2]
    if not _SAFE_KEYS.issuperset(map(type, keys)):
        keys = list(map(_hashable, keys))
    target.update(zip(keys, flat[1::2], strict=True))


def _hashable(key: Any) -> Any:
    """Hashing nested tuples, or huge integers, can take any time."""
    if isinstance(key, tuple | list | dict) or (type(key) is int and key.bit_length() > 64):
        kind = "frozenset" if type(key) is Unordered else type(key).__name__
        return Instance(f"builtins.{kind}", (key,))
    return key


def add_items(target: Any, items: list[Any]) -> None:
    if type(target) is not Instance:
        target.extend(items)
    elif target.items is None:
        target.items = items
    else:
        target.items.extend(items)


def set_state(target: Any, state: Any, budget: Budget) -> None:
    if type(target) is Strided:
        shape, kind, by_columns, data = state[-4:]
        data = data.items if type(data) is Floats else data
        if isinstance(data, str | array):  # which take a copy
            budget.spend(len(data))
            data = data if isinstance(data, str) else data.tolist()
        target.fill(kind.dtype, shape, by_columns is True or by_columns == 1, data)
    elif type(target) is Instance:
        target.state = state
    elif type(target) is PickledType:
        target.set_state(state)
    elif type(target) is not dict:  # a state dict has the versions of its layers as an attribute
        raise ValueError("a value that has no state is given one")


def _from_buffer(data: Any, kind: Any, shape: Any, order: Any, axes: Any = None) -> Strided:
    found = Strided().fill(kind.dtype, shape, order == "F", data)
    if axes is None or order != "K":
        return found
    if len(axes) != len(shape) or set(map(int, axes)) != set(range(len(shape))):
        raise ValueError("an array has axes that it cannot have")
    return found.with_axes(axes)


def _scalar(kind: Any, data: Any) -> Any:
    if (dtype := kind.dtype).kind in "VO" and dtype.name != "bfloat16":
        return Instance("numpy.void")
    if dtype.kind == "U":
        return as_bytes(data).decode("utf-32-be" if dtype.byteorder == ">" else "utf-32-le")
    if not dtype.itemsize:
        return b""
    (value,) = np.frombuffer(as_bytes(data), dtype)
    # A list of float32 scalars is a float32 vector.
    return value if dtype.kind in "fV" else plain(value)


def _mapping(pairs: Any = ()) -> dict[Any, Any]:
    set_items(found := {}, [item for key, value in pairs for item in (key, value)])  # type: ignore[var-annotated]
    return found


def _latin1(text: Any = "", encoding: Any = "latin1") -> bytes:
    """Protocol 2 has no bytes, so it spells them as text."""
    if isinstance(text, bytes | Blob):
        return as_bytes(text)
    if encoding not in ("latin1", "latin-1"):
        raise ValueError("bytes are spelled in an unknown encoding")
    return bytes(text.encode("latin1"))


def _datetime(packed: Any, zone: Any = None) -> Any:
    if (known := _zone(zone)) is None and zone is not None:
        return Instance("datetime.datetime", (packed, zone))
    raw = as_bytes(packed)
    day = int.from_bytes(raw[:2]), raw[2] & 0x7F, raw[3]
    clock = raw[4], raw[5], raw[6], int.from_bytes(raw[7:10])
    moment = dt.datetime(*day, *clock, known, fold=raw[2] >> 7)
    # A named zone becomes its offset from UTC.
    return moment.replace(tzinfo=dt.timezone(offset)) if (offset := moment.utcoffset()) else moment


def _time(packed: Any, zone: Any = None) -> Any:
    if zone is not None:
        return Instance("datetime.time", (packed, zone))
    raw = as_bytes(packed)
    return dt.time(raw[0] & 0x7F, raw[1], raw[2], int.from_bytes(raw[3:6]))


def _zone(zone: Any) -> dt.tzinfo | None:
    match zone:
        case dt.timezone():
            return zone
        case Instance(name="pytz._UTC" | "dateutil.tz.tz.tzutc"):
            return dt.UTC
        case Instance(name="pytz._p", arguments=[_, int(seconds), *_]):
            return dt.timezone(dt.timedelta(seconds=seconds))
        case Instance(name="pytz.FixedOffset", arguments=[int(minutes)]):
            return dt.timezone(dt.timedelta(minutes=minutes))
        case Instance(attributes={"_offset": dt.timedelta() as offset}):
            return dt.timezone(offset)
        case Instance(arguments=[str(key), *_]):  # zoneinfo's, or another that goes by its name
            with suppress(KeyError, ValueError, OSError):
                return ZoneInfo(key)
    return None


def _date(packed: Any) -> dt.date:
    raw = as_bytes(packed)
    return dt.date(int.from_bytes(raw[:2]), raw[2], raw[3])


REBUILDERS: dict[str, Rebuilder] = {
    "numpy._core.multiarray._reconstruct": lambda *_: Strided(),
    "numpy._core.numeric._frombuffer": _from_buffer,
    "numpy._core.multiarray.scalar": _scalar,
    "numpy.dtype": lambda code, *_: PickledType(code),
    # StringDType, whose items are pickled as a list, like those of an array of objects.
    "numpy._core._internal._convert_to_stringdtype_kwargs": lambda *_: PickledType("O8"),
    "_codecs.encode": _latin1,
    "builtins.bytes": _latin1,
    "builtins.bytearray": _latin1,
    "builtins.set": lambda items=(): Unordered(items),
    "builtins.frozenset": lambda items=(): Unordered(items),
    "collections.OrderedDict": _mapping,
    "collections.Counter": lambda counts=(): _mapping(counts.items() if counts else ()),
    "collections.defaultdict": lambda *_: {},
    "copyreg._reconstructor": lambda kind, _, value: instance(
        kind, () if value is None else (value,)
    ),
    "datetime.datetime": _datetime,
    "datetime.date": _date,
    "datetime.time": _time,
    "datetime.timedelta": lambda days=0, seconds=0, micro=0: dt.timedelta(days, seconds, micro),
    "datetime.timezone": lambda offset, *_: dt.timezone(offset),
}


class Calls:
    """How one file's calls are answered. A reader of a container adds its own."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.rebuilders = dict(REBUILDERS)

    def call(self, function: Any, arguments: Any) -> Any:
        rebuild = self.rebuilders.get(function.path) if type(function) is Name else None
        if rebuild is None or type(arguments) is not tuple:
            return instance(function, arguments)
        self.budget.spend(size_of(arguments))
        return rebuild(*arguments)

    def persistent(self, reference: Any) -> Any:
        """What a reference to something outside the pickle stands for."""
        return Instance("a persistent id", (reference,))
