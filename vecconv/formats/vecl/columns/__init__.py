"""The section `COLS`: the columns beside key and vector, each in blocks of its own."""
