"""JSON whose names are the keys: an object a line, or one object for the whole table."""
