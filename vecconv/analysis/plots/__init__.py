"""Pictures, by matplotlib. Only `output` may be imported without it."""
