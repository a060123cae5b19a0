"""joblib's arrays, whose values follow their description in the midst of the pickle."""

import math
from typing import TYPE_CHECKING

from vecconv.formats.pickled.arrays import Strided
from vecconv.formats.pickled.values import Instance

if TYPE_CHECKING:
    from vecconv.formats.pickled.machine import Machine

WRAPPER = "joblib.numpy_pickle.NumpyArrayWrapper"


def array_after(wrapper: Instance, machine: "Machine") -> Strided:
    facts = wrapper.attributes
    dtype, shape = facts["dtype"].dtype, facts["shape"]
    if dtype.hasobject:
        if not isinstance(array := machine.load_inner(), Strided):
            raise ValueError("an array of objects is missing")
        return array
    if facts.get("numpy_array_alignment_bytes") is not None:
        machine.skip(machine.take(1)[0])
    empty = Strided().fill(dtype, (0, *shape), False, b"")  # which checks the sizes
    data = machine.skip(math.prod(empty.shape[1:]) * dtype.itemsize)
    return Strided().fill(dtype, shape, facts["order"] == "F", data)
