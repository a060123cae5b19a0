"""Entries of a table's metadata that say what its values stand for."""

BITS = "vecconv.bits"
"""The rows are so many bits, packed in uint8."""
SCALE = "vecconv.scale"
"""The rows are int8, to be multiplied by this."""
