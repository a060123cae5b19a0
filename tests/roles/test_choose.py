"""The rule itself. tests/roles/test_containers.py holds every reader to it."""

import pytest

from tests.support import refusal
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.roles.choose import choose_roles
from vecconv.roles.fields import Field

VECTORS = [[0.5, 1.5], [2.5, 3.5], [4.5, 5.5]]
WORDS, SAME, NUMBERS = ["oak", "elm", "ash"], ["a", "a", "b"], [0.5, 1.5, 2.5]
PROSE = [f"The {word} grows by the north wall." for word in WORDS]


def chosen(table, is_named=True, **options):
    fields = [Field.of_cells(tuple(n.split(".")), c, is_named=is_named) for n, c in table.items()]
    roles = choose_roles(fields, ReadOptions(**options), Notes("t"))
    names = [field and field.name for field in (roles.key, roles.text)]
    return ",".join(field.name for field in roles.vector), *names


@pytest.mark.parametrize(
    ("others", "key", "text"),
    [
        ({"text": WORDS}, None, "text"),
        ({"custom_id": WORDS, "text": PROSE}, "custom_id", "text"),
        ({"doc_id": SAME, "chunkId": [7, 8, 9], "content": PROSE}, "chunkId", "content"),
        ({"id": SAME, "uuid": WORDS}, "id", None),
        ({"model": ["m"] * 3}, None, None),
        ({"word": SAME}, "word", None),
        ({"input_ids": ["[1, 2]", "[3]", "[4]"], "ids": ["[1]", "[2]", "[3]"]}, None, None),
        ({"word": ["oak", "elm", PROSE[0]]}, "word", None),
        ({"name": SAME, "text": PROSE}, None, "text"),
        ({"file": WORDS, "review": PROSE}, "file", None),
        ({"file": WORDS, "title": WORDS}, None, None),
        ({"句": ["橡树长在北墙边上已经很多年了", "榆树", "白蜡"]}, None, None),
        ({"day": ["2024-01-01", "2024-01-02", "2024-01-03"]}, None, None),
        ({"parent_id": ["a", None, None]}, None, None),
        ({"_node_content": ['{"a": 1}', '{"a": 2}', '{"a": 3}']}, None, None),
    ],
)
def test_the_key_and_the_text(others, key, text):
    assert chosen({**others, "embedding": VECTORS}) == ("embedding", key, text)


@pytest.mark.parametrize(
    ("table", "vector"),
    [
        ({"loc": [[1, 2]] * 3, "data": VECTORS}, "data"),
        ({"input_ids": [[1, 2]] * 3, "scores": VECTORS, "features": VECTORS}, "features"),
        ({"features": VECTORS, "vector": ["[0.5, 1]"] * 3}, "vector"),
        ({"label": [1, 2, 3], "e_1": NUMBERS, "e_0": NUMBERS}, "e_0,e_1"),
        ({"user_id": [4, 5, 6], "label": [1, 1, 0], "x": NUMBERS, "y": NUMBERS}, "x,y"),
        ({"embedding": VECTORS, "vector": ["word2vec"] * 3}, "embedding"),
        ({"values": VECTORS, "metadata.embedding": ["ada-2"] * 3}, "values"),
        ({"hash": ["AAAAPwAAwD8="] * 3, "emb": ["AAAAPwAAwD8="] * 3}, "emb"),
    ],
)
def test_the_vector(table, vector):
    assert chosen(table)[0] == vector


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"a": VECTORS, "b": VECTORS}, "could hold the vectors: 'a', 'b'"),
        ({"embedding": [None] * 3, "scores": VECTORS}, "'embedding' holds only nulls"),
        ({"titleVector": [None] * 3, "scores": VECTORS}, "'titleVector' holds only nulls"),
        ({"vector": [{"oak": 0.5}] * 3, "scores": VECTORS}, "'vector' holds sparse vectors"),
        ({"v": [VECTORS] * 3, "scores": VECTORS}, "'v' holds several vectors"),
        ({"d0": NUMBERS, "d2": NUMBERS}, "lack the number 1"),
        ({"name": WORDS, "line": [1, 2, 3]}, "found no field that holds vectors"),
        ({"id": NUMBERS, "embedding": VECTORS}, "'id' is named like the keys"),
    ],
)
def test_an_open_choice_of_vectors_is_refused(table, words):
    assert words in refusal(chosen, table)


def test_without_names_a_leading_column_is_the_key_unless_it_is_prose():
    assert chosen({"a": WORDS, "b": WORDS, "c": VECTORS}, is_named=False)[1] == "a"
    assert chosen({"a": PROSE, "c": VECTORS}, is_named=False)[1] is None


def test_a_flag_comes_first():
    table = {"id": WORDS, "text": PROSE, "note": PROSE, "x": NUMBERS, "y": NUMBERS, "z": NUMBERS}
    assert chosen(table, key="text", text="note", vector="y..z") == ("y,z", "text", "note")
