"""How well the first rows of a file fit CSV or TSV."""

from vecconv.cells.lists import is_list
from vecconv.core.format import Fit
from vecconv.formats.delimited.header import Sample, lacks_first_name
from vecconv.formats.delimited.sample import joint_in
from vecconv.formats.delimited.syntax import is_quoted
from vecconv.formats.support.numbers import HEADER


def fit_of(sample: Sample) -> Fit:
    """The plain text formats can read many such files too. Ours are those with CSV's own marks."""
    header, rows, separator = sample.header, sample.rows, sample.dialect.separator
    if sample.is_ours:
        return Fit.CERTAIN
    if (joint := joint_in(sample)) and joint.is_plain:
        return Fit.NO
    top = (*sample.titles, *([] if header else rows[:1]))
    if not sample.value_columns or any(HEADER.fullmatch(separator.join(r.cells)) for r in top):
        return Fit.NO
    if header:
        fitting = sum(
            row.width <= len(header.cells) + lacks_first_name(header, row)
            and len(row.cells) >= header.width
            for row in rows
        )
        comment = header.cells[0].startswith((b"#", b"--"))  # a shell's or SQL's
        return Fit.CERTAIN if rows and 2 * fitting >= len(rows) and not comment else Fit.POSSIBLE
    if any(is_quoted(cell) for row in rows for cell in row.cells[:2]):
        return Fit.LIKELY
    if len(rows[-1].cells) > 1 or is_list(rows[-1].texts[0]):
        return Fit.POSSIBLE
    return Fit.NO
