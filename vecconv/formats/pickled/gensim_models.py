"""The vectors in what gensim's `save` writes: a pickle, and large arrays in files beside it."""

from dataclasses import replace
from functools import partial
from typing import Any

from vecconv.cells.keys import are_integer_ids, decode_keys
from vecconv.core.errors import counted, show
from vecconv.core.options import ReadOptions
from vecconv.core.reading import Reading
from vecconv.core.source import Source
from vecconv.formats.pickled.gensim_ngrams import composed, composer
from vecconv.formats.pickled.gensim_table import KEY_LISTS, GensimTable
from vecconv.formats.pickled.machine import unpickle
from vecconv.formats.pickled.nodes import ValueNode
from vecconv.formats.pickled.table import as_keys
from vecconv.formats.pickled.values import Budget, Instance, described
from vecconv.formats.support.labelled import Labels, labelled
from vecconv.roles.table_choice import choose_matrix

# Today's names first.
_TABLES = {"dv": ("dv", "docvecs"), "wv": ("wv",)}
_VECTORS = ("vectors_docs", "doctag_syn0", "vectors", "syn0")
_MOST_ATTRIBUTES = 1000
"""A larger dict is of key to row, which the list of keys says too."""


def read_gensim(source: Source, options: ReadOptions) -> Reading:
    name, table = _choose_table(source, unpickle(source, _MOST_ATTRIBUTES), options)
    keys = as_keys(ValueNode((), Budget(source)), list(table.keys()))
    is_composed = not any(map(table.has, _VECTORS)) and table.has("vectors_vocab")
    stored = "vectors_vocab" if is_composed else next(filter(table.has, _VECTORS), None)
    if stored is None:
        raise source.error("the model was saved without its vectors, or before it was trained")
    reading = table.array(stored, options)
    if reading.schema.rows != len(keys):
        raise source.error(
            f"it has {counted(len(keys), 'key')}, but {show(stored)} has "
            f"{counted(reading.schema.rows or 0, 'row')}; they do not belong together"
        )
    texts = partial(decode_keys, keys, None, options, {})
    if is_composed and table.facts.get("bucket") != 0:
        reading = Reading(reading.schema, composed(table, reading, texts()))
    are_integers = not isinstance(next(iter(keys), ""), str) and are_integer_ids(keys)
    labels = Labels(keys.__iter__, facts={"integer_keys": are_integers})
    reading = labelled(source, reading, labels, options)
    if options.subwords:
        reading = replace(reading, compose=composer(table, reading, texts()), view=None)
    return reading.with_batches(reading.batches, vector_name=name, names_lists=True)


def _choose_table(
    source: Source, model: Any, options: ReadOptions
) -> tuple[str | None, GensimTable]:
    facts = model.attributes if isinstance(model, Instance) else {}
    tables = {
        name: GensimTable(source, facts[stored].attributes, f".{stored}")
        for name, spellings in _TABLES.items()
        for stored in spellings
        if isinstance(facts.get(stored), Instance)
    }
    is_own = "wv" not in tables and any(name in facts for name in (*KEY_LISTS, "offset2doctag"))
    if is_own:
        tables["wv"] = GensimTable(source, facts, "")
    if not tables:
        raise source.error(
            f"it holds {described(model)}, which vecconv does not read; expected gensim's "
            "KeyedVectors, Word2Vec, FastText or Doc2Vec"
        )
    name = next(iter(tables))
    if options.vector is not None:
        name = choose_matrix(list(tables), options.vector, source.notes)
    elif len(tables) > 1:
        raise source.error("it has vectors of documents and of words; pass --vector dv or wv")
    return name if len(tables) > 1 else None, tables[name]
