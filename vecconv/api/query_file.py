"""The table that `--queries` names: of vectors, or else of texts."""

from typing import NamedTuple

from vecconv.api.open import run_open
from vecconv.api.table import Table
from vecconv.core.column import values_of
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, listed
from vecconv.core.location import Location, PathOrUrl
from vecconv.core.options import ReadOptions
from vecconv.formats.support.two_columns import read_entries
from vecconv.reading.plain_file import as_labels
from vecconv.reading.plain_table import read_plain_table
from vecconv.roles import names
from vecconv.roles.vector import NoVectors
from vecconv.streams.inputs import open_source
from vecconv.streams.storage import is_stream


class QueryTexts(NamedTuple):
    keys: list[str] | None
    texts: list[str]


def read_queries(path: PathOrUrl, read: ReadOptions, as_texts: bool) -> Table | QueryTexts:
    """A --limit or a --vector that is meant for the table would silently change the queries."""
    file = Location.input(path)
    own = ReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
    try:
        if not as_texts:
            return run_open(path, None, own, columns=False)
    except NoVectors:
        if is_stream(file):
            raise VecconvError(f"{file.name}: has no vectors; texts must be in a file") from None
    except VecconvError as error:
        if " --" not in str(error) or "--encoding" in str(error):
            raise
        remedy = "read options do not reach --queries, so give them to 'vecconv convert' first"
        raise VecconvError(f"{error} ({remedy})") from None
    columns = read_plain_table(file, own, Context()).columns
    ids = [name for name in columns if names.is_id(name)]
    ids = [name for name in ids if names.plain(name).startswith(("q", "id"))] or ids
    texts = [name for name in columns if names.plain(name) in ("query", "question")]
    texts = texts or [name for name in columns if names.document_rank(name) is not None]
    if texts:
        keys = as_labels(values_of(columns[ids[0]])) if ids else None
        return QueryTexts(keys, values_of(columns[texts[0]]))
    if len(columns) == 2 and not ids and ".tsv" in file.filename.lower():  # as MS MARCO's are
        with open_source(file) as source:
            entries = read_entries(source, own, "text")
        return QueryTexts([entry.key for entry in entries], [entry.value for entry in entries])
    lacks = "no column" if as_texts else "no vectors, and no column"
    raise VecconvError(
        f"{file.name}: has {lacks} called text, query or question among {listed(columns, 10)}"
    )
