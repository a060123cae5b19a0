"""The width and type of a field's vectors, settled by its first cells, and decoding by them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecconv.cells.bad_rows import Faults
from vecconv.cells.keys import is_missing
from vecconv.cells.lists import (
    Numerals,
    has_other_fields,
    have_decimal_commas,
    mix_up_commas,
)
from vecconv.cells.numbers import keeps_digits, rounding_problem, text_dtype, values_problem
from vecconv.cells.packed import Packed, Packing, named_type, settle_packing
from vecconv.cells.vectors import common_type, list_text, readable, values_in, width_of
from vecconv.core.batch import Array, DType
from vecconv.core.errors import UsageError, VecconvError, counted, show
from vecconv.core.limits import MAX_DIM
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.kernels import active
from vecconv.kernels.portable_numbers import are_ordinary
from vecconv.numeric.dtypes import holds_exactly

_BSON_TYPES = {b"\x27\x00": "float32", b"\x03\x00": "int8"}
_BSON_BITS = 0x10
_LISTS_FOR_STYLE = 9


@dataclass(frozen=True)
class VectorDecoder:
    """The width and type of a field's vectors. Workers may share it, as it keeps no state."""

    name: str
    dim: int
    dtype: DType
    packing: Packing | None = None
    """If the first cells had bytes. Otherwise a cell of bytes is judged alone."""
    header: bytes = b""
    point: bytes = b"."
    exact: bool = False
    """A list in text whose digits float32 would lose raises `DigitsLost`."""
    is_serialized: bool = False
    """Some of the first cells were pickles or their like."""

    @property
    def may_widen(self) -> bool:
        return self.exact and self.dtype == np.float32 and self.packing is None

    def decode(self, cells: Sequence[Any], faults: Faults) -> Array:
        """The matrix of the rows without a fault. Its own faults are added to those given."""
        if (packing := self.packing) and not faults and self._are_bare_bytes(cells, packing):
            return packing.matrix(b"".join(cells)).astype(self.dtype, copy=False)
        if packing and not faults and not self.header and set(map(type, cells)) == {str}:
            with suppress(ValueError), np.errstate(invalid="ignore"):
                raw = b"".join(map(packing.row, cells))
                return packing.matrix(raw).astype(self.dtype, copy=False)
        block, count = np.empty((len(cells) - len(faults), self.dim), self.dtype), 0
        for row, cell in enumerate(cells):
            if row not in faults:
                try:
                    self.decode_into(cell, block[count])
                    count += 1
                except ValueError as error:
                    faults[row] = str(error)
        if self.exact and not packing and not are_ordinary(block[:count]):
            read = dict(zip((n for n in range(len(cells)) if n not in faults), block, strict=False))
            for row, values in read.items():
                text = cell.encode() if isinstance(cell := cells[row], str) else cell
                if isinstance(text, bytes) and (problem := rounding_problem(text, values)):
                    faults[row] = problem
            return block[:count][[row not in faults for row in read]]
        return block[:count]

    def decode_into(self, cell: Any, out: Array) -> None:
        """A ValueError says what is wrong with the cell."""
        if self._parses_as_json(cell, out):
            return None
        if (packing := self.packing) and type(cell) is str and out.dtype == packing.dtype:
            with suppress(ValueError):
                if not self.header:
                    out[:] = packing.matrix(packing.row(cell))[0]
                    return None
        try:
            is_bare = self.packing and self._are_bare_bytes([cell], self.packing)
            values = Packed(cell) if is_bare else values_in(cell, self.point)
        except ValueError as found:
            raise self._unexpected(str(found)) from None
        if isinstance(values, Numerals):
            if self.dtype in (np.float32, np.float64):
                return self._parse(values, out)
            self._parse(values, values := np.empty(self.dim, np.float64))
        elif isinstance(values, Packed):
            values = self._unpacked(values)
        if len(values) != self.dim:
            raise ValueError(f"expected {counted(self.dim, 'value')}, found {len(values):,}")
        with np.errstate(invalid="ignore", over="ignore"):
            out[:] = values
        is_exact = holds_exactly(self.dtype, values.dtype)
        if not (is_exact or np.array_equal(out, values, equal_nan=True)):
            raise ValueError(f"the first rows are {self.dtype}, which cannot hold these values")

    def _parses_as_json(self, cell: Any, out: Array) -> bool:
        """The usual list needs no look at its style. Any other is left to the full rules."""
        if type(cell) is str and cell[:1] == "[" and cell.isascii():
            cell = cell.encode()
        elif type(cell) is not bytes or self.packing:
            return False
        is_usual = cell[:1] + cell[-1:] == b"[]" and self.point == b"." and self.dtype.char in "fd"
        return is_usual and active.kernel.parse_values(cell[1:-1], out, b",", b".", self.exact)

    def _are_bare_bytes(self, cells: Sequence[Any], packing: Packing) -> bool:
        if self.header or set(map(type, cells)) != {bytes}:
            return False
        if set(map(len, cells)) != {self.dim * packing.stored.itemsize}:
            return False
        return packing.stored.itemsize == 1 or not any(map(list_text, cells))

    def _parse(self, numerals: Numerals, out: Array) -> None:
        if active.kernel.parse_values(
            numerals.text, out, numerals.separator, self.point, self.exact
        ):
            return
        items = numerals.items
        if self.point == b",":
            if pointed := next((item for item in items if b"." in item), None):
                raise ValueError(f"found {show(pointed)}, but the other lists have decimal commas")
            items = [item.replace(b",", b".") for item in items]
        raise ValueError(values_problem(items, self.dim, out.dtype))

    def _unpacked(self, cell: Packed) -> Array:
        if (packing := self.packing) is None:
            try:
                packing = settle_packing("", [cell.data], {}, ReadOptions(), Notes(""))
            except VecconvError:
                packing = None
            if packing is None or packing.dim != self.dim:
                raise self._unexpected(show(cell.data))
        if cell.header != self.header:
            raise ValueError("found bytes of another type than those in the first rows")
        return packing.matrix(packing.row(cell.data))[0]  # type: ignore[no-any-return]

    def _unexpected(self, found: str) -> ValueError:
        field = f" in {show(self.name)}" if self.name else ""
        return ValueError(f"expected {counted(self.dim, 'value')}{field}, found {found}")


def vector_decoder(
    name: str,
    cells: Sequence[Any],
    beside: Mapping[str, Any],
    options: ReadOptions,
    notes: Notes,
    place: str | None = None,
) -> VectorDecoder:
    """By the field's first cells. `beside` has other fields' values, which may name a type.

    `place` is that of the first cell, where rows do not go by their numbers.
    """
    point = _decimal_mark(name, cells, notes)
    cells = _bare_marked(cells)
    found = readable(cells, point)
    spelled = [cell for cell in cells if isinstance(cell, str | bytes)]
    is_serialized = any(
        isinstance(v, np.ndarray) for v in readable(spelled[:_LISTS_FOR_STYLE], point)
    )
    has_more = any(map(has_other_fields, filter(None, map(list_text, spelled[:1]))))
    if has_more and options.vector is None:
        raise notes.error(
            f"the cells of {show(name)} are Python dicts or JSON objects with other fields too; "
            f"--vector {show(name)} reads only their vectors"
        )
    lists = [values for values in found if not isinstance(values, Packed)]
    packed = [values for values in found if isinstance(values, Packed)]
    widths = Counter(filter(None, map(width_of, lists)))
    dim = widths.most_common(1)[0][0] if widths else None
    if dim is not None and options.width:
        dim = options.width
    if dim is not None and options.bytes_as is None:
        # Among lists, a word such as "none" is a bad row, though it is base64 too.
        packed = [cell for cell in packed if cell.header or cell.size == 4 * dim]
    packed = [cell for cell in packed if cell.size]
    if dim is None and not packed:
        raise _no_vectors(name, cells, notes, place)
    dtypes = {values.dtype for values in lists if not isinstance(values, Numerals)}
    if texts := [values for values in lists if isinstance(values, Numerals)]:
        dtypes.add(type_of_lists(texts, dim or 0, options, point))
    packing, header = None, b""
    if packed:
        if header := Counter(cell.header for cell in packed).most_common(1)[0][0]:
            options = replace(options, bytes_as=_bson_type(name, header, options, notes))
        data = [cell.data for cell in packed if cell.header == header]
        packing = settle_packing(name, data, beside, options, notes)
        packing = replace(packing, dim=(dim := options.width or dim or packing.dim))
        dtypes.add(packing.dtype)
    else:
        refuse_bytes_as(name, options, notes)
    assert dim is not None
    if dim > MAX_DIM:
        raise notes.error(f"expected a width from 1 to {MAX_DIM:,} in {show(name)}, found {dim:,}")
    return VectorDecoder(
        name, dim, common_type(dtypes), packing, header, point, keeps_digits(options), is_serialized
    )


def _bare_marked(cells: Sequence[Any]) -> Sequence[Any]:
    """Among bare bytes of its own length, a cell that starts as a pickle does is a coincidence."""
    spelled = [cell for cell in cells[:64] if isinstance(cell, str | bytes)]
    bare = [
        cell
        for cell in spelled
        if any(type(v) is Packed and v.data is cell for v in readable([cell]))
    ]
    if 2 * len(bare) <= len(spelled):
        return cells
    usual = Counter(map(len, bare)).most_common(1)[0][0]
    return [
        Packed(c) if isinstance(c, str | bytes) and len(c) == usual and not list_text(c) else c
        for c in cells
    ]


def type_of_lists(
    lists: Iterable[Numerals], dim: int, options: ReadOptions, point: bytes = b"."
) -> DType:
    """`text_dtype` by these lists. Those that are not `dim` numbers do not count."""

    def parse() -> None:
        row = np.empty(min(dim, MAX_DIM), np.float32)
        for text, separator in lists if dim else ():
            active.kernel.parse_values(text, row, separator, point, True)

    return text_dtype(options, parse)


def refuse_bytes_as(name: str, options: ReadOptions, notes: Notes) -> None:
    if named_type(options) is not None and options.refuses_unused:
        raise UsageError(
            f"{notes.name}: {show(name)} holds numbers, not bytes, so --bytes-as does not apply"
        )


def _no_vectors(name: str, cells: Sequence[Any], notes: Notes, place: str | None) -> VecconvError:
    if not len(cells):
        return notes.error(f"has no rows, so the width of {show(name)} is unknown")
    row, cell = next(((n, c) for n, c in enumerate(cells, 1) if not is_missing(c)), (1, None))
    try:
        values = values_in(cell)
        found = show(values.data) if isinstance(values, Packed) else "an empty list"
    except ValueError as error:
        found = str(error)
    problem = f"none of the first rows has a dense vector in {show(name)}; found {found}"
    return notes.error(problem, (place if row == 1 else None) or f"row {row}")


def _decimal_mark(name: str, cells: Sequence[Any], notes: Notes) -> bytes:
    texts = (list_text(cell) for cell in cells[:64] if isinstance(cell, str | bytes))
    lists = list(filter(None, texts))[:_LISTS_FOR_STYLE]
    if have_decimal_commas(lists):
        notes.remark(f"the lists in {show(name)} were read with decimal commas")
        return b","
    if mix_up_commas(lists):
        raise notes.error(
            f"the lists in {show(name)}, such as {show(lists[0])}, seem to have commas both in and "
            "between their values; export them with decimal points"
        )
    return b"."


def _bson_type(name: str, header: bytes, options: ReadOptions, notes: Notes) -> str:
    named, stated = named_type(options), _BSON_TYPES.get(header)
    if header[0] == _BSON_BITS:
        if named is None or named != np.uint8:
            raise notes.error(
                f"{show(name)} holds BSON vectors of bits; --bytes-as uint8 reads them as they "
                "are packed, eight to a value"
            )
        return "uint8"
    if stated is None:
        raise notes.error(f"{show(name)} holds BSON vectors of an unknown type ({header.hex(' ')})")
    if named is not None and named != np.dtype(stated) and options.refuses_unused:
        raise UsageError(
            f"{notes.name}: {show(name)} says that it holds {stated}, so --bytes-as does not apply"
        )
    return stated
