"""A function from one embedding space to another."""

from dataclasses import dataclass

import numpy as np

from vecconv.core.batch import Array


@dataclass(frozen=True, eq=False)
class SpaceMap:
    """An affine map, to which a layer of ReLU units may add: then the last three are all set."""

    centre: Array
    weight: Array
    bias: Array
    hidden_weight: Array | None = None
    hidden_bias: Array | None = None
    output_weight: Array | None = None

    @property
    def dims(self) -> tuple[int, int]:
        return len(self.centre), len(self.bias)

    @property
    def widest(self) -> int:
        """The most values that a row has on its way."""
        return max(*self.dims, 0 if self.hidden_bias is None else len(self.hidden_bias))

    def tensors(self) -> dict[str, Array]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    def astype(self, dtype: type) -> "SpaceMap":
        return SpaceMap(**{name: t.astype(dtype) for name, t in self.tensors().items()})

    def apply(self, block: Array) -> Array:
        """In the map's own type. A row with NaN or infinity gives such a row."""
        with np.errstate(invalid="ignore", over="ignore"):
            centred = block.astype(self.centre.dtype)
            centred -= self.centre
            mapped: Array = centred @ self.weight
            mapped += self.bias
            if self.hidden_weight is not None:
                hidden = centred @ self.hidden_weight + self.hidden_bias
                mapped += np.maximum(hidden, 0) @ self.output_weight
        return mapped
