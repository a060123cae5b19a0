"""Cells into flat buffers and from there to text, against orjson."""

import random

import numpy as np
import orjson
import pytest

from tests.robustness.samples import EFFORT
from vecconv.kernels import portable
from vecconv.kernels.interface import CellKind, Shredded

NULL, BOOLEAN, INTEGER, DOUBLE, TEXT = (Shredded(CellKind(number)) for number in range(5))
LETTERS = 'aaaaaaaaaaaaaaaa "\\/\0\b\f\n\r\t\x1f\x7fé山\u2028😀'


@pytest.fixture
def native(kernel):
    if kernel is portable:
        pytest.skip("the portable kernel leaves cells to its caller")
    return kernel


def list_of(items):
    return Shredded(CellKind.LIST, children=(items,))


def object_of(**fields):
    named = (field._replace(name=name.encode()) for name, field in fields.items())
    return Shredded(CellKind.OBJECT, children=tuple(named))


def some_text(chance):
    return "".join(chance.choices(LETTERS, k=chance.choice((0, 1, 15, 16, 17, 70))))


def some_type(chance, depth=0):
    pick = chance.randrange(9 if depth < 3 else 5)
    if pick < 5:
        return Shredded(CellKind(pick))
    if pick < 7:
        return list_of(some_type(chance, depth + 1))
    return object_of(**{some_text(chance): some_type(chance, depth + 1) for _ in range(3)})


def some_cell(chance, like):
    if like.kind == CellKind.NULL or chance.random() < 0.15:
        return None
    if like.kind == CellKind.LIST:
        return [some_cell(chance, like.children[0]) for _ in range(chance.randrange(4))]
    if like.kind == CellKind.OBJECT:
        return {field.name.decode(): some_cell(chance, field) for field in like.children}
    return {
        CellKind.BOOLEAN: chance.random() < 0.5,
        CellKind.INTEGER: chance.choice((0, 1 - 2**63, 2**63 - 1, chance.randint(-999, 999))),
        CellKind.DOUBLE: chance.choice(
            (-0.0, 1e-4, chance.uniform(1, 9) * 10 ** chance.randint(-4, 15))
        ),
        CellKind.TEXT: some_text(chance),
    }[like.kind]


def printed(kernel, cells, like):
    return kernel.print_cells(kernel.shred_cells(cells, like))


def test_cells_come_out_as_orjson_prints_them(native):
    chance = random.Random(0)
    for _ in range(300 * EFFORT):
        like = some_type(chance)
        cells = [some_cell(chance, like) for _ in range(chance.randrange(6))]
        assert printed(native, cells, like) == tuple(map(orjson.dumps, cells)), cells


def test_fields_may_be_missing_or_in_any_order(native):
    cells = [{"b": "x", "a": 1}, {"b": "y"}, {}, None]
    texts = printed(native, cells, object_of(a=DOUBLE, b=TEXT))
    assert texts == (b'{"a":1.0,"b":"x"}', b'{"a":null,"b":"y"}', b'{"a":null,"b":null}', b"null")


@pytest.mark.parametrize(
    ("cell", "like"),
    [
        (0, NULL),
        (1, BOOLEAN),
        (True, INTEGER),
        (1.0, INTEGER),
        (2**63, INTEGER),
        (2**53 + 1, DOUBLE),
        (np.float64(1), DOUBLE),
        ("\ud800", TEXT),
        (b"a", TEXT),
        ((1,), list_of(INTEGER)),
        ([1, "2"], list_of(INTEGER)),
        ({"b": 1}, object_of(a=INTEGER)),
        ({"b": 1}, object_of()),
        ({1: 1}, object_of(a=INTEGER)),
        ({"\ud800": 1}, object_of(a=INTEGER)),
    ],
)
def test_a_cell_that_would_change_is_not_taken(kernel, cell, like):
    assert kernel.shred_cells([None, cell], like) is None


@pytest.mark.parametrize("value", [9.9e-5, -1e16, 5e-324, np.nan, np.inf])
def test_doubles_with_other_spellings_are_not_printed(native, value):
    assert printed(native, [[0.5, value]], list_of(DOUBLE)) is None


def ends(*numbers):
    return np.array(numbers, np.int64)


@pytest.mark.parametrize(
    "column",
    [
        INTEGER._replace(valid=b"\1", data=bytes(7)),
        BOOLEAN._replace(valid=b"\1"),
        TEXT._replace(valid=b"\1"),
        TEXT._replace(valid=b"\1", ends=ends(3), data=b"ab"),
        TEXT._replace(valid=b"\0\1", ends=ends(-1, 1), data=b"ab"),
        list_of(NULL)._replace(valid=b"\1", ends=ends(1)),
        list_of(NULL)._replace(valid=b"\1", ends=ends(0), children=()),
        object_of(a=NULL)._replace(valid=b"\1"),
        Shredded(7),
    ],
)
def test_parts_that_do_not_agree_are_refused(native, column):
    with pytest.raises(ValueError, match="column"):
        native.print_cells(column)
