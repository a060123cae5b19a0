import pytest

import vecconv
from tests.support import any_warnings, refusal, remarks, warns


def test_value_columns_in_another_order(file, tmp_path):
    file("id,x,y\na,0.5,1.5\n", "1.csv"), file("id,y,x\nb,3.5,2.5\n", "2.csv")
    assert "2.csv: this shard has its values in 'y', 'x'" in refusal(vecconv.load, tmp_path)
    assert vecconv.load(tmp_path, vector="x,y").to_dict() == {"a": [0.5, 1.5], "b": [2.5, 3.5]}


@pytest.mark.parametrize("target", ["all.vecl", "out/"])
def test_vectors_in_another_field(file, tmp_path, target):
    first = file('{"id":"a","image_vec":[0.5,1.5]}\n', "1.ndjson")
    second = file('{"id":"b","text_vec":[2.5,3.5]}\n', "2.ndjson")
    options = {"target_format": "vecl"}
    message = refusal(vecconv.convert, [first, second], f"{tmp_path}/{target}", **options)
    assert "this shard has its vectors in 'text_vec'" in message
    for path in (first, second):
        vecconv.convert(path, tmp_path / f"{path.stem}.parquet", keep_names=False)
    assert vecconv.load(tmp_path / "*.parquet").keys == ["a", "b"]


def test_keys_in_another_field(file, tmp_path):
    file('{"id":"a","word":"x","embedding":[0.5]}\n', "1.ndjson")
    file('{"word":"y","embedding":[1.5]}\n', "2.ndjson")
    assert "has its keys in 'word'" in refusal(vecconv.load, tmp_path)
    with any_warnings():
        assert vecconv.load(tmp_path, key="word").keys == ["x", "y"]


def test_named_inputs_are_reordered_only_after_a_shell(file):
    paths = {n: file(f"k {n} 0.5\n", f"v{n}.txt") for n in (1, 2, 10)}

    def order(*numbers):
        with any_warnings():
            return vecconv.load([paths[n] for n in numbers]).vectors[:, 0].tolist()

    assert (order(2, 1), order(10, 2, 1), order(1, 2, 10)) == ([2, 1], [10, 2, 1], [1, 2, 10])
    assert order(1, 10, 2) == order(10, 1, 2) == [1, 2, 10]
    with remarks("a shell's order.*v2.txt before .*v10.txt"), warns("duplicate keys"):
        vecconv.load([paths[n] for n in (1, 10, 2)])
