"""`get` asks a store for its keys, and answers as it would from the whole table."""

import json
import uuid

import numpy as np
import pytest

import vecconv
from tests.support import any_warnings
from vecconv.api.open import run_open
from vecconv.core.options import ReadOptions
from vecconv.stores.registry import all_stores

VALUES = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
KEYS = {
    "text": ["a", "it's 100% ') OR ('1'='1", "é", "back\\'slash"],
    "integer": [7, -3, 2**40, 2**62],
    "uuid": [str(uuid.UUID(int=number)) for number in range(1, 5)],
}


@pytest.mark.parametrize("kind", KEYS)
def test_only_the_asked_rows_are_read(db, cli, kind):
    if not all_stores()[db.name].finds_keys:
        pytest.skip("it is read whole")
    with any_warnings():
        vecconv.save(
            db.location,
            VALUES,
            KEYS[kind],
            columns={"n": [0, 1, 2, 3]},
            metric="l2",
            format=db.name,
        )
    keys = list(map(str, KEYS[kind]))
    table = run_open(db.location, None, ReadOptions(), only_keys=keys[1:3])
    assert sorted(table) == sorted(keys[1:3])
    for row in (1, 3):
        (found,) = json.loads(cli("get", "--json", "--show", "n", db.location, "--", keys[row])[1])
        assert found == {"key": keys[row], "vector": VALUES[row].tolist(), "columns": {"n": row}}
    status, _, said = cli("get", db.location, keys[0], "007")
    assert status
    assert "has no key '007'" in said
