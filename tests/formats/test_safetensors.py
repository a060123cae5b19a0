import json

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import vecconv
from tests.formats.array_support import as_file, as_stream, cut, matrix, view_of
from tests.support import VALUES, assert_table, refusal, warns
from vecconv.core.batch import Batch, Schema
from vecconv.core.format import Sink
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions, WriteOptions
from vecconv.formats.safetensors import Safetensors, tensor_shapes
from vecconv.numeric.dtypes import dtype_named
from vecconv.streams.inputs import open_source

either_way = pytest.mark.parametrize("way", [as_file, as_stream])


@pytest.fixture
def theirs(tmp_path):
    def write(metadata=None, **tensors):
        save_file(tensors, tmp_path / "in.safetensors", metadata)
        return tmp_path / "in.safetensors"

    return write


@pytest.mark.parametrize("dtype", Safetensors.dtypes)
def test_each_reads_what_the_other_writes(tmp_path, theirs, dtype):
    values = matrix(dtype_named(dtype))
    assert_table(vecconv.load(path := theirs(embedding=values)), None, values)
    vecconv.save(ours := tmp_path / "out.safetensors", values)
    assert ours.read_bytes() == path.read_bytes()


@pytest.mark.parametrize("values", [VALUES.T, VALUES[::-1, ::2], VALUES.astype(">f4")])
def test_values_need_not_be_contiguous(tmp_path, values):
    vecconv.save(tmp_path / "out.safetensors", values, vector_name="wte.weight")
    assert load_file(tmp_path / "out.safetensors")["wte.weight"].tolist() == values.tolist()


def test_metadata_travels(tmp_path, theirs):
    path = theirs({"model": "山", "format": "pt"}, v=VALUES)
    assert vecconv.load(path).metadata == {"model": "山"}
    vecconv.convert(path, tmp_path / "out.safetensors")
    with safe_open(tmp_path / "out.safetensors", "np") as file:
        assert file.metadata() == {"model": "山"}
    vecconv.convert(path, tmp_path / "out.npy")
    assert vecconv.load(tmp_path / "out.npy").metadata == {"model": "山"}


@either_way
def test_one_tensor_of_many(theirs, way):
    half = VALUES.astype(ml_dtypes.bfloat16)
    path = way(theirs(a=-VALUES, b=half, bias=VALUES[0], mask=np.ones(2, bool)))
    assert "'a', 'b'; choose with --vector" in refusal(vecconv.load, path)
    assert "BOOL" in refusal(vecconv.load, path, vector="mask")
    assert_table(vecconv.load(path, vector="bias"), None, VALUES[:1])
    with open_source(Location.input(path)) as source:
        assert tensor_shapes(source) == {"a": (3, 3), "b": (3, 3), "bias": (3,), "mask": (2,)}
        (batch,) = Safetensors().read(source, ReadOptions(vector="b")).batches
    assert_table(batch, None, half)


def test_a_model2vec_codebook_is_pointed_out(theirs):
    with warns("codebook"):
        assert_table(vecconv.load(theirs(embeddings=VALUES, mapping=np.arange(9))), None)


@pytest.mark.parametrize(("rows", "dim"), [(3, 3), (4, 3), (3001, 1001)])
def test_int8_with_a_scale_for_each_row(tmp_path, rows, dim):
    values, scales = matrix("int8", rows, dim), matrix(rows=rows)[:, 0] / 64
    schema = Schema(dim, values.dtype, False, rows, scaled=True)
    whole = Batch(values, scales=scales)
    with open(path := tmp_path / "out.safetensors", "wb") as file:
        halves = [whole.take(slice(2)), whole.take(slice(2, None))]
        Safetensors().write(Sink(file, Notes("out")), schema, halves, WriteOptions())
    found = load_file(path)
    assert np.array_equal(found["embedding"], values)
    assert np.array_equal(found["embedding_scales"], scales)
    for way in (as_file, as_stream):
        assert_table(table := vecconv.load(way(path)), None, values * scales[:, None])
        assert not table.metadata
    assert_table(view := view_of(path), None, values)
    assert (view.scales.tolist(), view.scales.flags.aligned) == (scales.tolist(), True)
    del view, table  # Windows cannot cut a file that is mapped
    assert "cut short" in refusal(vecconv.load, cut(path, 1))


def test_scales_that_are_not_there(theirs):
    path = theirs({"vecconv.scales.v": "gone"}, v=matrix("int8"))
    assert "names 'gone' as the scales" in refusal(vecconv.load, path)


def tensor(shape, start, end):
    return json.dumps({"dtype": "F32", "shape": shape, "data_offsets": [start, end]})


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (f'{{"v": {tensor([3, 4], 0, 36)}}}', "needs 48"),
        (f'{{"v": {tensor([3, -3], 0, 36)}}}', "expected a dtype, a shape"),
        (f'{{"v": {tensor([2, 3], 12, 36)}}}', "gaps"),
        (f'{{"v": {tensor([3, 3], 0, 36)}, "w": {tensor([3], 0, 12)}}}', "overlap"),
        (f'{{"v": {tensor([3, 3], 0, 36)}, "v": {tensor([3, 3], 0, 36)}}}', "more than once"),
        (f'{{"v": {tensor([2, 3], 0, 24)}}}', "goes on for 12 bytes"),
        (f'{{"v": {tensor([3 << 40, 3], 0, 36 << 40)}}}', "but the file has 3"),
        (f'{{"v": {tensor([3, 3], 0, 36)}', "JSON is damaged"),
        ('{"__metadata__": {"rows": 3}}', "text to text"),
        ("{}", "found no array"),
    ],
)
@either_way
def test_a_damaged_header(file, way, header, cause):
    content = len(header).to_bytes(8, "little") + header.encode() + VALUES.tobytes()
    assert cause in refusal(vecconv.load, way(file(content, "in.safetensors")))


@either_way
def test_a_file_cut_in_another_tensor(theirs, way):
    path = way(cut(theirs(a=VALUES, b=VALUES), 4))
    assert "cut short" in refusal(vecconv.load, path, vector="a")
    assert_table(vecconv.load(path, vector="a", ignore_count=True), None)
