"""The kernel's way between Python's cells, Arrow and JSON, against pyarrow and orjson."""

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.writing.test_column_types import records
from vecconv.formats.support.arrow_shredding import fitting_array, printed_cells
from vecconv.kernels import active

pytestmark = pytest.mark.skipif(active.name == "portable", reason="it takes no cells")

TEXTS = ["oak", None, "", 'a "b"\n', "山" * 9] * 3
NESTED = [{"n": 1, "tags": ["a", None]}, None, {"n": None, "tags": []}, {"n": 2, "tags": None}] * 3
COLUMNS = [TEXTS, NESTED, [True, None, False] * 5, [0.1, None, -2.0] * 4, [None] * 12, [[], []] * 6]


@pytest.mark.parametrize("cells", COLUMNS)
def test_arrays_are_those_that_pyarrow_builds(cells):
    array = fitting_array(cells, pa.array(cells).type)
    array.validate(full=True)
    assert array.equals(pa.array(cells))


@pytest.mark.parametrize(
    "array",
    [
        *map(pa.array, COLUMNS),
        pa.array(TEXTS, pa.large_string()),
        pa.array(TEXTS).dictionary_encode(),
        pa.array([[1, None], None, [], [255]] * 3, pa.large_list(pa.uint8())),
        pa.array([0.1, None, 3] * 4, pa.float32()),
        pa.ListArray.from_arrays([2, 3, 5], pa.array(NESTED)[3:]),
    ],
    ids=lambda array: str(array.type),
)
def test_any_slice_is_printed_as_orjson_prints_it(array):
    for part in (array, array[1:], array[9:11], array[:0]):
        assert printed_cells(part) == tuple(map(orjson.dumps, part.to_pylist()))


@pytest.mark.parametrize(
    "array",
    [
        pa.array([2**63], pa.uint64()),
        pa.array([1], pa.date32()),
        pa.array([b"\xff"]).view(pa.string()),
        pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())),
        pa.StructArray.from_arrays([pa.array([1]), pa.array([2])], ["a", "a"]),
    ],
)
def test_other_arrays_are_left_to_the_caller(array):
    assert printed_cells(array) is None


def test_only_the_slice_is_checked_for_utf8():
    texts = pa.array([b"a", b"\xff"]).view(pa.string())
    parents = {
        b'{"t":"a"}': pa.StructArray.from_arrays([texts], ["t"]),
        b'["a"]': pa.ListArray.from_arrays([0, 1, 2], texts),
        b'"a"': pa.DictionaryArray.from_arrays([0, 1], texts),
    }
    for first, array in parents.items():
        assert (printed_cells(array[:1]), printed_cells(array)) == ((first,), None)


def test_chunks_whose_dictionaries_have_no_union_are_written(tmp_path):
    names = [[f"{part}{number}" for number in range(100)] for part in "ab"]
    numbers = pa.array(range(100), pa.int8())
    vectors = pa.array([[0.5, 2.0]] * 100, pa.list_(pa.float32()))
    kinds = [pa.DictionaryArray.from_arrays(numbers, part) for part in names]
    parts = [pa.table({"id": k.tolist(), "embedding": vectors, "kind": k}) for k in kinds]
    vecconv.save(tmp_path / "out.jsonl", pa.concat_tables(parts))
    lines = (tmp_path / "out.jsonl").read_bytes().splitlines()
    assert [orjson.loads(line)["kind"] for line in lines] == names[0] + names[1]


def test_an_integer_that_fitted_still_counts_when_the_type_widens(file, tmp_path, chunk_bytes):
    chunk_bytes(20)
    source = file(records(n=[[1], [2], [-1], [2], [2**63]]), "in.jsonl")
    vecconv.convert(source, tmp_path / "out.parquet")
    assert vecconv.load(tmp_path / "out.parquet").columns["n"] == [[1], [2], [-1], [2], [2**63]]
    cells = pq.read_table(tmp_path / "out.parquet")["n"].to_pylist()
    assert cells == ["[1]", "[2]", "[-1]", "[2]", f"[{2**63}]"]
