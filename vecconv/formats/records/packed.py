"""Vectors that records hold as bytes: settling their type, and reading each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecconv.cells.numbers import text_dtype
from vecconv.cells.packed import Packing, named_type, settle_packing
from vecconv.core.batch import DType
from vecconv.core.errors import UsageError, VecconvError, show
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.records.vector_field import Holding, size_of
from vecconv.formats.records.wrappers import Packed
from vecconv.formats.support.scanning import BadRow
from vecconv.numeric.dtypes import holds_exactly

_BSON_TYPES = {b"\x27\x00": "float32", b"\x03\x00": "int8"}
_BSON_BITS = 0x10
_FLOAT32 = np.dtype("<f4")


@dataclass(frozen=True)
class Storage:
    """The table's width and type, and how to read the vectors that are bytes."""

    packing: Packing
    dtype: DType
    header: bytes = b""
    is_settled: bool = True
    """If not, the first records had no bytes to judge by, and each row is judged alone."""

    def row(self, cell: Packed) -> bytes:
        if cell.header != self.header:
            raise BadRow("found bytes of another type than those in the first records")
        try:
            raw = self.packing.row(cell.data)
            if not self.is_settled:
                settle_packing("", [cell.data], {}, ReadOptions(), Notes(""))
        except ValueError as error:
            raise BadRow(str(error)) from None
        except VecconvError:
            raise BadRow("found bytes among lists of numbers, and not like float32") from None
        return raw


def settle_storage(
    name: str, held: Holding, beside: Mapping[str, Any], options: ReadOptions, notes: Notes
) -> Storage | None:
    """None if the sample has no readable vector."""
    if not held:
        return None
    cells, dtype = held.packed, text_dtype(options)
    dim = held.widths.most_common(1)[0][0] if held.widths else None
    if not cells and named_type(options) is not None and options.refuses_unused:
        raise UsageError(
            f"{notes.name}: {show(name)} holds numbers, not bytes, so --bytes-as does not apply"
        )
    if dim is not None and options.bytes_as is None:
        # Among lists, a word such as "none" is a bad row, though it is base64 too.
        cells = [cell for cell in cells if cell.header or size_of(cell) == 4 * dim]
    if not cells:
        return Storage(Packing("base64", _FLOAT32, dim or 0), dtype, is_settled=False)

    header = Counter(cell.header for cell in cells).most_common(1)[0][0]
    if header:
        options = replace(options, bytes_as=_stated_type(name, header, options, notes))
    data = [cell.data for cell in cells if cell.header == header]
    packing = settle_packing(name, data, beside, options, notes)
    if dim is None and packing.dtype != np.float32:
        dtype = packing.dtype
    elif not holds_exactly(dtype, packing.dtype):
        dtype = np.dtype(np.float64)
    return Storage(replace(packing, dim=dim or packing.dim), dtype, header)


def _stated_type(name: str, header: bytes, options: ReadOptions, notes: Notes) -> str:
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
