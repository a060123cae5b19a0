"""A pickle's opcodes, turned into inert values.

The result is made of None, bool, int, float, str, bytes, list, tuple and dict, of dates and times,
of the types in `values` and of `arrays.Strided`. `cells.as_cell` makes plain data of any part.
Long bytes stay in the source, which must have a size and stay open.
"""

import pickle as op  # only for the names of the opcodes
import re
import struct
from array import array
from itertools import takewhile
from typing import Any

import numpy as np

from vecconv.core.garbage import seldom_collecting
from vecconv.core.source import Source
from vecconv.formats.pickled.arrays import PickledType
from vecconv.formats.pickled.joblib_arrays import WRAPPER, array_after
from vecconv.formats.pickled.rebuild import Calls, add_items, instance, named, set_items, set_state
from vecconv.formats.pickled.repeated_arrays import RepeatedArrays
from vecconv.formats.pickled.values import Blob, Budget, Floats, Instance, Name, OldText, Unordered
from vecconv.formats.pickled.window import Window

MAX_OPCODES = 1 << 28
"""Each makes at most one value and one entry of the memo."""
MAX_MARKS = 10_000
_MAX_INTEGER_BYTES = 1024
_MEMO_GAP = 16
_BATCH = 1000
"""Python writes so many items of a list at a time."""
_MAX_INNER = 2
_REFERENCE_BYTES, _OBJECT_BYTES = 8, 64
"""About what an opcode takes of memory: the first always, and the second if it makes a value."""
_FLOAT_BYTES = 24

_U16, _I32, _U32, _U64, _F64 = (
    struct.Struct(f).unpack_from for f in ("<H", "<i", "<I", "<Q", ">d")
)
_FLOAT_LIST = re.compile(rb"(?s)(?:\x94|q.|r....)?\((?:G.{8}){4}")
_FLOATS = re.compile(rb"(?s)(?:G.{8})++")
_NUMBERED_KEYS = re.compile(rb"(?s)(?:j....J....)++")
_CONSTANTS = {op.NONE: None, op.NEWTRUE: True, op.NEWFALSE: False, op.EMPTY_TUPLE: ()}
_LENGTH_BYTES = {
    **dict.fromkeys((op.SHORT_BINBYTES, op.SHORT_BINSTRING, op.LONG1), 1),
    **dict.fromkeys((op.BINUNICODE, op.BINBYTES, op.BINSTRING, op.LONG4), 4),
    **dict.fromkeys((op.BINUNICODE8, op.BINBYTES8, op.BYTEARRAY8), 8),
}
_FAULTS = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


def unpickle(source: Source, most_entries: int = MAX_OPCODES) -> Any:
    """The first pickle in the source. A dict gets no more entries once it has `most_entries`."""
    machine = Machine(Blob(source, 0, source.size or 0), Calls(Budget(source)))
    machine.most_entries = most_entries
    return machine.load()


class Machine(Window):
    """Reads pickles one after another from `file`."""

    def __init__(self, file: Blob, calls: Calls, depth: int = 0) -> None:
        super().__init__(file)
        self.calls, self.depth = calls, depth
        self.most_entries = MAX_OPCODES

    def load(self) -> Any:
        try:
            with seldom_collecting():
                return self._run()
        except _FAULTS as error:
            cause = (
                str(error)[:200] if type(error) is ValueError else "its values do not fit together"
            )
            raise self.error(f"the pickle is damaged: {cause}") from None

    def load_inner(self) -> Any:
        """A pickle in the midst of this one."""
        if self.depth >= _MAX_INNER:
            raise ValueError("it has pickles within pickles")
        start = self.position
        rest = Blob(self.file.source, self.file.offset + start, self.file.size - start)
        value = (inner := Machine(rest, self.calls, self.depth + 1)).load()
        self.skip(inner.position)
        return value

    def _run(self) -> Any:
        """The commonest opcodes are here, as numbers: a call for each would double the time."""
        stack: list[Any] = []
        memo: list[Any] = []
        marks: list[int] = []
        push, pop, call = stack.append, stack.pop, self.calls.call
        data, at, safe = self._data, self._at, 0
        charged, reused, start = 0, 0, at
        self._arrays = RepeatedArrays(self.file, memo)
        repeated = self._arrays.take
        for count in range(MAX_OPCODES):
            if at >= safe:
                self._charge(count - charged, reused, min(at, len(data)) - start)
                self._at, charged, reused, start = at, count, 0, 0
                safe, data, at = self._refill(), self._data, 0
            code = data[at]
            at += 1
            if code == 0x94:  # MEMOIZE
                memo.append(stack[-1])
            elif code == 0x8C:  # SHORT_BINUNICODE
                self._at = end = at + 1 + data[at]
                push(data[at + 1 : end].decode("utf-8", "surrogatepass"))
                if data[at := end] == 0x94:
                    memo.append(stack[-1])
                    at += 1
            elif code == 0x68:  # BINGET
                push(value := memo[data[at]])
                at += 1
                reused += 1
                if type(value) is Name and (some := repeated(data, at - 2, self._base, stack)):
                    at, charged = some[0], charged - some[1]
            elif code == 0x4B:  # BININT1
                push(data[at])
                at += 1
                reused += 1
            elif code == 0x4D:  # BININT2
                push(_U16(data, at)[0])
                at += 2
            elif 0x85 <= code <= 0x87:  # TUPLE1, TUPLE2, TUPLE3
                stack[0x84 - code :] = (tuple(stack[0x84 - code :]),)
            elif code == 0x52:  # REDUCE
                self._at, arguments = at, pop()
                stack[-1] = call(stack[-1], arguments)
            elif code == 0x72 and _U32(data, at)[0] == len(memo):  # LONG_BINPUT
                memo.append(stack[-1])
                at += 4
            elif code == 0x6A:  # LONG_BINGET
                if data[at + 4] == 0x4A and (run := _NUMBERED_KEYS.match(data, at - 1, safe)):
                    for index, number in struct.iter_unpack("<xIxi", run[0]):
                        stack += memo[index], number
                    at = run.end()
                else:
                    push(value := memo[_U32(data, at)[0]])
                    at += 4
                    if type(value) is Name and (some := repeated(data, at - 5, self._base, stack)):
                        at, charged = some[0], charged - some[1]
            elif code == 0x4A:  # BININT
                push(_I32(data, at)[0])
                at += 4
            elif code == 0x58 and (size := _U32(data, at)[0]) < 256:  # BINUNICODE
                self._at = at = at + 4 + size
                push(data[at - size : at].decode("utf-8", "surrogatepass"))
            elif code == 0x28 and len(marks) < MAX_MARKS:  # MARK
                marks.append(len(stack))
                if data[at] == 0x8C and stack and _is_long_list(stack[-1]):
                    texts, at = _short_texts(data, at, safe)
                    stack += texts
                    memo += texts
                    self._charge(len(texts))
            elif code == 0x74:  # TUPLE
                mark = marks.pop()
                stack[mark:] = (tuple(stack[mark:]),)
            elif code == 0x89:  # NEWFALSE
                push(False)
            elif code == 0x2E:  # STOP
                self._at = at
                self._charge(count - charged, reused, at - start)
                (result,) = stack
                return result
            else:
                self._at = at
                self._step(data[at - 1 : at], stack, memo, marks)
                at = self._at
        raise self.error(f"the pickle has over {MAX_OPCODES:,} opcodes, which is not read")

    def _charge(self, opcodes: int, reused: int = 0, size: int = 0) -> None:
        """`reused` of the opcodes gave a value that was there. `size` is that of their bytes."""
        made = opcodes - reused
        self.calls.budget.hold(_REFERENCE_BYTES * opcodes + _OBJECT_BYTES * made + size)

    def _step(self, code: bytes, stack: list[Any], memo: list[Any], marks: list[int]) -> None:
        if code in _LENGTH_BYTES:
            stack.append(self._sized(code))
        elif code == op.BUILD:
            state = stack.pop()
            set_state(stack[-1], state, self.calls.budget)
            if type(stack[-1]) is PickledType:
                self._arrays.forget()
            elif type(stack[-1]) is Instance and stack[-1].name == WRAPPER:
                stack[-1] = array_after(stack[-1], self)
        elif code == op.BINFLOAT:
            self._floats(stack, marks)
        elif code in _CONSTANTS:
            stack.append(_CONSTANTS[code])
        elif code == op.EMPTY_LIST:
            stack.append(Floats() if _FLOAT_LIST.match(self._data, self._at) else [])
        elif code in (op.EMPTY_DICT, op.EMPTY_SET):
            stack.append({} if code == op.EMPTY_DICT else Unordered())
        elif code in (op.APPENDS, op.ADDITEMS, op.APPEND):
            items = _popped(stack, -1 if code == op.APPEND else marks.pop())
            add_items(stack[-1], items)
        elif code in (op.SETITEMS, op.SETITEM):
            items = _popped(stack, -2 if code == op.SETITEM else marks.pop())
            if type(stack[-1]) is not dict or len(stack[-1]) < self.most_entries:
                set_items(stack[-1], items)
        elif code in (op.BINPUT, op.LONG_BINPUT):
            index = int.from_bytes(self.take(1 if code == op.BINPUT else 4), "little")
            if index > len(memo) + _MEMO_GAP:
                raise ValueError("its memo skips entries")
            memo += [None] * (index + 1 - len(memo))
            memo[index] = stack[-1]
            self._arrays.forget()
        elif code in (op.NEWOBJ, op.NEWOBJ_EX):
            kind, arguments, *_ = _popped(stack, -2 if code == op.NEWOBJ else -3)
            stack.append(instance(kind, arguments))
        elif code in (op.STACK_GLOBAL, op.GLOBAL):
            parts = (self._line(), self._line()) if code == op.GLOBAL else _popped(stack, -2)
            stack.append(named(*parts))
        elif code == op.BINPERSID:
            stack[-1] = self.calls.persistent(stack[-1])
        elif code == op.FROZENSET:
            stack.append(Unordered(_popped(stack, marks.pop())))
        elif code in (op.POP, op.POP_MARK):
            _popped(stack, -1 if code == op.POP else marks.pop())
        elif code == op.INT:  # Python 2's, of over 32 bits
            stack.append(int(self._line()))
        elif code == op.FRAME:
            self.skip(8)
        elif code == op.PROTO:
            if not 2 <= (protocol := self.take(1)[0]) <= 5:
                raise self.error(f"expected a pickle of protocol 2 to 5, found {protocol}")
        elif code == op.MARK:
            raise self.error(f"the pickle is nested over {MAX_MARKS:,} deep, which is not read")
        elif code == op.NEXT_BUFFER:
            raise self.error("the pickle's arrays were saved out of band, so they are not in it")
        elif code != op.READONLY_BUFFER:
            raise ValueError(f"{code!r} is no opcode that data needs")

    def _sized(self, code: bytes) -> Any:
        size = int.from_bytes(self.take(_LENGTH_BYTES[code]), "little")
        if code in (op.BINUNICODE, op.BINUNICODE8):
            if len(self._data) - self._at < size <= self.file.size - self.position:
                self.calls.budget.hold(size)  # it lies beyond the window
            return self.take(size).decode("utf-8", "surrogatepass")
        if code in (op.LONG1, op.LONG4):
            if size > _MAX_INTEGER_BYTES:
                raise ValueError(f"an integer has {size:,} bytes")
            return int.from_bytes(self.take(size), "little", signed=True)
        if code == op.SHORT_BINSTRING:
            return OldText(self.take(size).decode("utf-8", "surrogateescape"))
        return self.take(size) if size < 256 else self.skip(size)

    def _floats(self, stack: list[Any], marks: list[int]) -> None:
        """All those that follow one another, at once."""
        end = min(len(self._data), self.file.size - self._base)
        if not (run := _FLOATS.match(self._data, self._at - 1, end)):
            raise ValueError("a float is cut short")
        count, self._at = (run.end() - run.start()) // 9, run.end()
        values = np.ndarray(count, ">f8", self._data, run.start() + 1, (9,))
        fills_list = marks and marks[-1] == len(stack) and type(stack[-1]) is Floats
        if fills_list and self._data[self._at : self._at + 1] == op.APPENDS:
            stack[-1].extend(array("d", values.astype(np.float64).tobytes()))
            marks.pop()
            self._at += 1
        else:
            stack += values.tolist()
            self.calls.budget.hold(_FLOAT_BYTES * count)


def _is_long_list(value: Any) -> bool:
    return type(value) is list and len(value) >= _BATCH


def _short_texts(data: bytes, at: int, end: int) -> tuple[list[str], int]:
    """The texts that follow one another from `at`, each put in the memo, and where they end."""
    pieces = data[at + 1 : min(end, at + 32 * _BATCH)].split(
        op.MEMOIZE + op.SHORT_BINUNICODE, _BATCH
    )
    # A piece that is not as long as its first byte says has other opcodes in it, or was cut.
    are_whole = [piece and piece[0] == len(piece) - 1 for piece in pieces[:-1]]
    del pieces[len(list(takewhile(bool, are_whole))) :]
    texts = [piece[1:].decode("utf-8", "surrogatepass") for piece in pieces]
    return texts, at + sum(map(len, pieces)) + 2 * len(pieces)


def _popped(stack: list[Any], start: int) -> list[Any]:
    items = stack[start:]
    del stack[start:]
    return items
