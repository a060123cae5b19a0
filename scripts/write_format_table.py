"""Write the table at the top of docs/formats.md from what each registered format declares.

python scripts/write_format_table.py
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from vecconv.core.format import Format
from vecconv.formats.registry import all_formats, is_built_in
from vecconv.formats.support.numbers import TEXT_DTYPES

PAGE = Path(__file__).parents[1] / "docs" / "formats.md"
_TABLE = re.compile(r"(<!-- begin table[^\n]*\n).*(<!-- end table -->)", re.DOTALL)

# By the start of a format's module name. A new family without a section is an error.
_SECTIONS = {
    "word-vectors-and-plain-text": ("text", "binary_keyed"),
    "csv-tsv-and-excel": ("delimited", "projector", "xlsx"),
    "json": ("json_keyed", "records", "bulk"),
    "parquet-and-arrow": ("parquet", "arrow"),
    "vecl": ("vecl",),
    "arrays": ("npy", "npz", "safetensors", "hdf5", "ann", "raw"),
    "pickles": ("pickled",),
    "models": ("fasttext", "hf_model", "gguf"),
    "faiss-and-other-indexes": ("faiss", "indexes"),
    "kaldi": ("kaldi",),
    "postgresql-copy-files": ("pgvector",),
}


def _section(format: Format) -> str:
    module = type(format).__module__.removeprefix("vecconv.formats.")
    (section,) = (name for name, starts in _SECTIONS.items() if module.startswith(starts))
    return section


def _links(formats: Iterable[Format]) -> str:
    return ", ".join(f"[`{format.name}`](#{_section(format)})" for format in formats)


def _types(format: Format) -> str:
    lacking = [dtype for dtype in TEXT_DTYPES if dtype not in format.dtypes]
    if len(lacking) >= len(format.dtypes):
        return ", ".join(format.dtypes)
    return f"all but {', '.join(lacking)}" if lacking else "all"


def _holds(format: Format) -> str:
    facts = {
        "keys (required)": format.keys == "required",
        "keys": format.keys == "optional",
        "integer keys": format.keys == "none" and format.holds_integer_keys,
        "columns": format.holds_columns,
        "metadata": format.holds_metadata,
        "row scales": format.holds_scales,
        "NaN": format.holds_nonfinite and any("float" in dtype for dtype in format.dtypes),
    }
    return ", ".join(name for name, is_held in facts.items() if is_held)


def table() -> str:
    formats = list(filter(is_built_in, all_formats().values()))
    formats.sort(key=lambda format: list(_SECTIONS).index(_section(format)))
    alike = defaultdict(list)
    for format in formats:
        if format.writable:
            alike[_section(format), format.suffixes, _types(format), _holds(format)].append(format)
    lines = ["| format | written for | types of value | also holds |", "|---|---|---|---|"]
    for (_, suffixes, types, holds), group in alike.items():
        names = " ".join(f"`{suffix}`" for suffix in suffixes) or "`--to`"
        lines.append(f"| {_links(group)} | {names} | {types} | {holds} |")
    read_only = _links(format for format in formats if not format.writable)
    notes = f'These are only read: {read_only}.\n\n"All" is {", ".join(TEXT_DTYPES)}.'
    return "\n".join(["", *lines, "", notes, "", ""])


def page() -> str:
    before, begin, end, after = _TABLE.split(PAGE.read_text(encoding="utf-8"))
    return before + begin + table() + end + after


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
