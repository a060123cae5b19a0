"""What COPY's text and binary formats share."""

import re
from typing import Any

from vecconv.core.format import Format, KeyRule

EXPORT_ADVICE = "export with COPY (SELECT key::text, embedding FROM ...)"

SPARSEVEC = (
    "the vectors are sparse (sparsevec), and only dense ones can be read; "
    "export them as embedding::vector"
)


class CopyFormat(Format):
    """The limits of a `text` and a `vector` or `bit` column."""

    keys = "optional"
    key_rule = KeyRule(re.compile(r"\0"), "a NUL")
    max_dim = 16_000
    holds_nonfinite = False
    holds_bits = True
    options = frozenset({"key", "vector"})
    holds_columns = True

    def stored_cell(self, value: Any) -> Any:
        from vecconv.formats.pgvector.cells import cell_text

        return None if value is None else cell_text(value)
