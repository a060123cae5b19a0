"""A Hugging Face model folder: its table of input embeddings, with the tokens as keys."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace

from vecconv.core.batch import Batch, Schema
from vecconv.core.errors import counted, show
from vecconv.core.format import Fit, Format
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.hf_model.vocabulary import has_vocabulary, model_vocabulary
from vecconv.formats.hf_model.weights import Weights, has_usual_weights
from vecconv.numeric.dtypes import is_float


class HfModel(Format):
    name = "hf-model"
    description = "a Hugging Face model folder's token table, with its vocabulary"
    options = frozenset({"vector"})
    reads_folders = True

    def sniff(self, source: Source, options: ReadOptions) -> Fit:
        folder = source.folder
        if folder is None or not has_vocabulary(folder):
            return Fit.NO
        is_model = "config.json" in folder.names or has_usual_weights(folder)
        return Fit.CERTAIN if is_model else Fit.NO

    def read(self, source: Source, options: ReadOptions) -> Reading:
        assert source.folder is not None
        weights = Weights(source, source.folder, options)
        vocabulary = model_vocabulary(source, source.folder, options)
        least_rows = max(vocabulary.base) + 1
        if {"embeddings", "mapping"} <= weights.files.keys():
            raise source.error(
                "this model2vec model has a 'mapping' tensor, so its rows are a codebook and not "
                "one for each token; its safetensors file can be read by itself"
            )
        name = weights.token_table(least_rows)
        file = weights.file_of(name)
        # `load` sets its own allocator only after this has returned.
        file.allocate = lambda shape, dtype: source.allocate(shape, dtype)

        tokens = vocabulary.tokens()
        height = weights.height(name)
        if height < least_rows:
            raise source.error(
                f"the tensor {show(name, 100)} has {counted(height, 'row')}, but the vocabulary "
                f"needs {least_rows:,}; they do not belong together. --vector names another tensor"
            )
        ids = _ids_with_rows(source, tokens, height)
        wanted = ids[: options.limit]
        limit = None if options.limit is None else max(wanted, default=-1) + 1
        table = weights.format_of(name).read(
            file, replace(options, vector=name, key="", limit=limit)
        )
        _refuse_codes(source, name, table.schema, weights)
        rows = bisect_left(ids, table.schema.rows or 0)
        schema = replace(table.schema, has_keys=True, rows=rows)
        return Reading(schema, _with_tokens(table.batches, wanted, tokens))


def _ids_with_rows(source: Source, tokens: dict[int, str], height: int) -> list[int]:
    ids = sorted(tokens)
    count = bisect_left(ids, height)
    if count < len(ids):
        source.notes.warn(
            f"added tokens that have no row in the table were left out: {len(ids) - count:,} "
            f"(such as {show(tokens[ids[count]])}, id {ids[count]:,})"
        )
    if count < height:
        first = next((row for row in range(count) if ids[row] != row), count)
        source.notes.warn(
            f"rows that have no token, as in a padded table, were left out: {height - count:,} of "
            f"{height:,} (such as id {first:,}); the file of weights itself gives every row"
        )
    return ids[:count]


def _refuse_codes(source: Source, name: str, schema: Schema, weights: Weights) -> None:
    """Numbers that only stand for the vectors would be read as them."""
    if name == "embeddings":  # model2vec, whose int8 values are the vectors themselves
        if "weights" in weights.files:
            source.notes.warn("the rows are as stored: model2vec's 'weights' tensor is not applied")
    elif not is_float(schema.dtype) and not schema.scaled:
        raise source.error(
            f"the tensor {show(name, 100)} holds {schema.dtype} codes, as the model is quantized; "
            "use the model that it was made from"
        )


def _with_tokens(
    batches: Iterable[Batch], ids: list[int], tokens: dict[int, str]
) -> Iterator[Batch]:
    start = 0
    for batch in batches:
        end = start + len(batch)
        present = ids[bisect_left(ids, start) : bisect_left(ids, end)]
        if present and present[-1] - start >= len(present):
            batch = batch.take([row - start for row in present])
        yield replace(batch.take(slice(len(present))), keys=[tokens[row] for row in present])
        start = end
