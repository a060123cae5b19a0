import json

import pytest

from tests.stores.test_conformance import TYPED, pa
from vecconv.core.column import ArrowColumn
from vecconv.core.notes import Notes
from vecconv.formats.support.encoded_cells import decoded, encoded
from vecconv.formats.support.json_cells import json_text

MORE = {
    "fixed": pa.array([[1.5, float("nan")], None, [0, None]], pa.list_(pa.float32(), 2)),
    "large": pa.array([[[b"a"], []], None, [None]], pa.large_list(pa.list_(pa.binary()))),
    "view": pa.array([[1], None, [2, 3]], pa.list_view(pa.int8())),
    "date64": pa.array([0, None, 86_400_000], pa.date64()),
    "months": pa.array([(1, 2, 3), None, (0, 0, -1)], pa.month_day_nano_interval()),
    "json": pa.array(['{"a": 1}', None, "2"], pa.json_()),
    "empty": pa.array([{}, None, {}], pa.struct([])),
    "runs": pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"]),
}


@pytest.mark.parametrize("name", TYPED | MORE)
@pytest.mark.parametrize("start", [0, 1])
def test_every_type_comes_back(name, start):
    given = ArrowColumn((TYPED | MORE)[name].slice(start))
    texts = json.loads(json.dumps(encoded(given, given.type, Notes(""))))
    found = decoded(texts, given.type)
    found.array.validate(full=True)
    assert (found.type, repr(list(found))) == (given.type, repr(list(given)))


def test_json_keeps_every_digit():
    texts = ["123456789012345678901234567890", '{"a":[0.12345678901234567890123,1e999]}']
    assert [json_text(value).decode() for value in decoded(texts, None)] == texts
