"""A record that is not understood means that its shard is converted again."""

import json

import pytest

import vecconv
from tests.support import KEYS, VALUES, assert_table


@pytest.mark.parametrize("lacking", ["layout", "surveys", "report"])
def test_the_shard_is_converted_again(tmp_path, lacking):
    def resumed():
        return vecconv.convert("a.vec", "out/", target_format="npy", resume=True).resumed

    vecconv.save("a.vec", VALUES, KEYS)
    assert [resumed(), resumed()] == [0, 1]
    record = json.loads((path := tmp_path / "out/.vecconv/a.npy.json").read_text())
    del record[lacking]
    path.write_text(json.dumps(record))
    assert [resumed(), resumed()] == [0, 1]
    assert_table(vecconv.load("out/a.npy"))
