"""Every store follows the one rule for roles."""

import pytest

import vecconv
from tests.stores.support import TEXTS, convert, save
from tests.support import KEYS, VALUES, any_warnings
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.options import PlainReadOptions
from vecconv.reading.database import open_database
from vecconv.stores.registry import all_stores

COLUMNS = {"note": ["x", "y", "z"], "content": TEXTS}


def test_the_text_is_found_or_chosen(db):
    with any_warnings():
        save(db, columns=COLUMNS)
    assert vecconv.inspect(db.location).text_from == "content"
    assert vecconv.inspect(db.location, text="note").text_from == "note"
    assert vecconv.inspect(db.location, text="").text_from is None


def test_it_is_read_as_a_table_without_vectors(db):
    with any_warnings():
        save(db, columns=COLUMNS)
    place, store = Location.input(db.location), all_stores()[db.name]
    with Context() as context, open_database(store, place, PlainReadOptions(), context) as opened:
        (batch,) = opened[1].batches
    assert (batch.vectors.shape, batch.keys) == ((3, 0), None)
    assert set(batch.columns) == set(opened[1].schema.columns) == {"id", "embedding", *COLUMNS}
    found = zip(batch.columns["id"], batch.columns["content"], strict=True)
    assert dict(found) == dict(zip(KEYS, TEXTS, strict=True))


@pytest.mark.parametrize("text", ["note", ""])
def test_the_chosen_text_travels(db, tmp_path, text):
    vecconv.save(first := tmp_path / "a.parquet", VALUES, KEYS, columns=COLUMNS)
    with any_warnings():
        convert(first, db, text=text)
        vecconv.convert(db.location, second := tmp_path / "b.vecl")
    assert vecconv.inspect(db.location).text_from == (text or None)
    assert vecconv.inspect(second).text_from == (text or None)
    for name in ("c.parquet", "c.arrow") if text else ():
        vecconv.convert(second, tmp_path / name)
        assert vecconv.inspect(tmp_path / name).text_from == text
