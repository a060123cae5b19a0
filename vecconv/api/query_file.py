"""The table that `--queries` names: of vectors, or else of texts."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from vecconv.api.arguments import Rows, files_of, input_name, inputs_of
from vecconv.api.open import run_open
from vecconv.api.table import Table
from vecconv.core.column import Column, values_of
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, listed
from vecconv.core.options import PlainReadOptions, ReadOptions
from vecconv.formats.support.two_columns import read_entries
from vecconv.reading.open import open_inputs
from vecconv.reading.plain_file import all_columns, as_labels
from vecconv.roles import names
from vecconv.roles.vector import NoVectors
from vecconv.streams.inputs import open_source
from vecconv.streams.storage import is_stream


class QueryTexts(NamedTuple):
    keys: list[str] | None
    texts: list[str]


def read_queries(path: Rows, read: ReadOptions, as_texts: bool) -> Table | QueryTexts:
    """A --limit or a --vector that is meant for the table would silently change the queries."""
    if isinstance(path, Mapping) and all(isinstance(text, str) for text in path.values()):
        return QueryTexts(as_labels(list(path)), list(path.values()))
    name, files = input_name(path), files_of(path)
    own = ReadOptions(encoding=read.encoding, encoding_errors=read.encoding_errors)
    try:
        if not as_texts:
            return run_open(path, None, own, columns=False)
    except NoVectors:
        if any(map(is_stream, files)):
            raise VecconvError(f"{name}: has no vectors; pass --embed for texts") from None
    except VecconvError as error:
        with suppress(VecconvError):  # a lone column of texts is no damaged table of vectors
            if (
                not any(map(is_stream, files))
                and len(query_columns(path, replace(own, limit=1))) == 1
            ):
                return read_queries(path, read, as_texts=True)
        if " --" not in str(error) or "--encoding" in str(error):
            raise
        remedy = "read options do not reach --queries, so give them to 'vecconv convert' first"
        raise VecconvError(f"{error} ({remedy})") from None
    columns = query_columns(path, own)
    ids = [name for name in columns if names.is_id(name)]
    ids = [name for name in ids if names.plain(name).startswith(("q", "id"))] or ids
    texts = [name for name in columns if names.plain(name) in ("query", "question")]
    texts = texts or [name for name in columns if names.document_rank(name) is not None]
    if texts:
        keys = as_labels(values_of(columns[ids[0]])) if ids else None
        return QueryTexts(keys, values_of(columns[texts[0]]))
    is_tsv = any(".tsv" in file.filename.lower() for file in files)
    if len(columns) == 2 and not ids and is_tsv:  # as MS MARCO's are
        with open_source(files[0]) as source:
            entries = read_entries(source, own, "text")
        return QueryTexts([entry.key for entry in entries], [entry.value for entry in entries])
    lacks = "no column" if as_texts else "no vectors, and no column"
    raise VecconvError(
        f"{name}: has {lacks} called text, query or question among {listed(columns, 10)}"
    )


def query_columns(path: Rows, read: ReadOptions) -> dict[str, Column]:
    with Context() as context:
        inputs = inputs_of(path, None, PlainReadOptions(**vars(read)), context.notes)
        return dict(all_columns(open_inputs(inputs, context)).columns)
