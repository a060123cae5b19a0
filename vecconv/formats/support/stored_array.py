"""What a header says of an array, and whether that can be read as vectors."""

from dataclasses import dataclass

from vecconv.core.batch import DType
from vecconv.core.limits import MAX_DIM, MAX_KEY_BYTES
from vecconv.core.source import Source
from vecconv.numeric.dtypes import FLOATS, INTEGERS
from vecconv.roles.fields import Kind

NUMBERS = FLOATS + INTEGERS
NUMPY_NUMBERS = tuple(name for name in NUMBERS if name != "bfloat16")


@dataclass(frozen=True)
class Stored:
    """What a header says of one array."""

    shape: tuple[int, ...]
    type_name: str
    item_kind: Kind | None = None
    """None if its items cannot be read."""
    refusal: str | None = None
    """Why it must not be read, to follow its name: "is a link to another file"."""
    attributes: tuple[str, ...] = ()

    @property
    def table_shape(self) -> tuple[int, ...]:
        """A 1-D array is one row, and (N, 1, D) is a model's output for N batches of one."""
        if len(self.shape) == 1:
            return (1, *self.shape)
        rows, inner, width = self.shape[:1], self.shape[1:-1], self.shape[-1:]
        return (*rows, *(size for size in inner if size != 1), *width)


def item_kind(dtype: DType) -> Kind | None:
    if dtype.kind in "USO":
        return Kind.TEXT if 0 < dtype.itemsize <= 1024 * MAX_KEY_BYTES else None
    if dtype.kind in "iubMm":
        return Kind.INTEGER if dtype.kind in "iu" else Kind.OTHER
    return Kind.FLOAT if dtype.name in FLOATS else None


def matrix_shape(source: Source, array: Stored, what: str) -> tuple[int, int]:
    """The rows and width of an array that can be read as vectors."""
    if array.refusal:
        raise source.error(f"{what} {array.refusal}")
    if array.type_name not in NUMBERS:
        raise source.error(
            f"{what} has values of type {array.type_name}, which vecconv does not read; "
            f"save it as one of {', '.join(NUMBERS)}"
        )
    if len(array.table_shape) != 2 or not 1 <= array.shape[-1] <= MAX_DIM:
        raise source.error(
            f"expected rows of 1 to {MAX_DIM:,} values, but {what} has shape {array.shape}; "
            "reshape it to (rows, width)"
        )
    return array.table_shape[0], array.shape[-1]
