"""CSV and TSV: a column for each value, or a list in one cell, beside a key and other columns."""
