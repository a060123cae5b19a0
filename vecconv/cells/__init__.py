"""From a cell to a vector, a key or a value of another type: once, for every reader."""
