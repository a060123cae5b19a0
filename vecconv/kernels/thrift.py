"""Thrift's compact protocol, in which Parquet has its footer and the headers of its pages."""

from typing import Any

_BYTE, _I16, _I64, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 3, 4, 6, 7, 8, 9, 10, 12
_TRUE = 1  # a boolean is in its field's head

DAMAGE = (LookupError, TypeError, ValueError, RecursionError)
"""What reading damaged bytes, or using what they gave, may raise."""


def read_thrift(data: bytes, at: int, until: int, /) -> tuple[dict[int, Any], int]:
    return (reader := Thrift(data, at)).struct(until or None), reader.at


class Thrift:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self._data, self.at = data, at

    def varint(self) -> int:
        if (number := self._data[self.at]) < 0x80:
            self.at += 1
            return number
        number = 0
        for shift in range(0, 70, 7):
            byte = self._data[self.at]
            self.at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number % (1 << 64)
        raise ValueError("a number does not end")

    def struct(self, until: int | None = None) -> dict[int, Any]:
        fields: dict[int, Any] = {}
        data, field = self._data, 0
        while True:
            head = data[at := self.at]
            self.at = at + 1
            if not (kind := head & 15):
                return fields
            field = field + (head >> 4) if head > 15 else self._value(_I16)
            if field == until:
                return fields
            if kind == _STRUCT:
                fields[field] = self.struct()
            elif _I16 <= kind <= _I64 and (number := data[self.at]) < 0x80:  # as most are
                fields[field] = number >> 1 ^ -(number & 1)
                self.at += 1
            else:
                fields[field] = self._value(kind) if kind >= _BYTE else kind == _TRUE

    def list_head(self) -> tuple[int, int]:
        """The count of its items, and their type."""
        head = self._data[self.at]
        self.at += 1
        count = head >> 4 if head >> 4 < 15 else self.varint()
        if count > len(self._data) - self.at:
            raise ValueError("a list does not end")
        return count, head & 15

    def _value(self, kind: int) -> Any:
        if _I16 <= kind <= _I64:
            return (number := self.varint()) >> 1 ^ -(number & 1)
        if kind == _STRUCT:
            return self.struct()
        if kind in (_LIST, _SET):
            count, kind = self.list_head()
            return tuple([self._value(kind) for _ in range(count)])
        if kind > _BINARY:
            raise ValueError("Parquet uses no such type")
        size = self.varint() if kind == _BINARY else 8 if kind == _DOUBLE else 1
        self.at += size
        return None
