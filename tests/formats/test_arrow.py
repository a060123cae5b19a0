"""Arrow as pyarrow, pandas and polars write and read it."""

import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vecconv
from tests.columns import EVERY_TYPE, table_with
from tests.support import KEYS, VALUES, assert_table, command, random_table, refusal, remarks, warns
from vecconv.formats.arrow import mapped_bytes

TEXTS = ["An oak", None, "A hill"]
TABLE = table_with(text=TEXTS)


def ipc(table, new=pa.ipc.new_file, rows=None, **options):
    with new(
        sink := pa.BufferOutputStream(), table.schema, options=pa.ipc.IpcWriteOptions(**options)
    ) as w:
        w.write_table(table, rows)
    return sink.getvalue().to_pybytes()


both_forms = pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
WRITERS = {
    "pandas": lambda path: TABLE.to_pandas().to_feather(path),
    "polars": lambda path: pl.from_arrow(TABLE).write_ipc(path),
    "polars zstd": lambda path: pl.from_arrow(TABLE).write_ipc(path, compression="zstd"),
    "polars stream": lambda path: pl.from_arrow(TABLE).write_ipc_stream(path),
    "before 0.15": lambda path: path.write_bytes(ipc(TABLE, use_legacy_format=True)),
    "gzip": lambda path: path.write_bytes(gzip.compress(ipc(TABLE, pa.ipc.new_stream))),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_what_others_write(tmp_path, writer, read):
    WRITERS[writer](path := tmp_path / "nameless")
    assert_table(table := read(path))
    assert table.columns == {"text": TEXTS}


def test_others_read_what_we_write(tmp_path):
    vecconv.save(path := tmp_path / "a.feather", TABLE)
    assert pl.read_ipc(path)["text"].to_list() == TEXTS
    assert np.array_equal(np.stack(pd.read_feather(path)["embedding"]), VALUES)
    vecconv.save(tmp_path / "a.arrows", TABLE, fixed_size=True)
    assert pl.read_ipc_stream(tmp_path / "a.arrows")["embedding"].dtype == pl.Array(pl.Float32, 3)


def test_a_pipe_gets_a_stream():
    done = command("convert", "-", "-", "--to", "arrow", input=ipc(TABLE))
    assert pa.ipc.open_stream(done.stdout).read_all()["id"].to_pylist() == KEYS


@both_forms
@pytest.mark.parametrize("rows", [2, 3])
def test_open_maps_the_vectors_and_columns_of_every_type(file, new, rows):
    path = file(ipc(table_with(**EVERY_TYPE), new, rows))
    table, loaded = vecconv.open(path), vecconv.load(path)
    assert_table(table)
    assert np.array_equal(table.vectors[[2, 0, 2]], VALUES[[2, 0, 2]])
    assert table.columns == loaded.columns
    assert table.to_arrow().schema == loaded.to_arrow().schema
    assert not isinstance(table.vectors, np.ndarray) or not table.vectors.flags.owndata


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_one_large_record_batch_comes_in_small_copies(file, monkeypatch, pack):
    monkeypatch.setattr(mapped_bytes, "_LONGEST_IN_MEMORY", 1 << 20)
    keys, vectors = random_table(3000, 400)
    table = pa.table({"id": keys, "embedding": list(vectors), "tags": [[key] for key in keys]})
    batches = list(vecconv.batches(path := file(pack(ipc(table)))))
    path.write_bytes(b"")
    assert max(len(batch.keys) for batch in batches) < 1500
    assert np.array_equal(np.concatenate([batch.vectors for batch in batches]), vectors)
    assert [tags[0] for batch in batches for tags in batch.columns["tags"]] == keys


def test_a_file_gets_one_dictionary_for_batches_that_each_have_their_own(file, tmp_path):
    parts = [pa.array(names).dictionary_encode() for names in (["b", "a"], ["c"])]
    path = file(ipc(TABLE.append_column("kind", pa.chunked_array(parts)), pa.ipc.new_stream))
    vecconv.convert(path, out := tmp_path / "a.arrow", verify=True)
    assert pl.read_ipc(out)["kind"].to_list() == ["b", "a", "c"]


def test_categories_too_many_for_their_index_need_a_stream(file, tmp_path):
    def part(start):
        names = pa.array(map(str, range(start, start + 100)))
        return pa.DictionaryArray.from_arrays(pa.array([0], pa.int8()), names)

    kinds = pa.chunked_array(map(part, (0, 100, 200)))
    path = file(ipc(TABLE.append_column("kind", kinds), pa.ipc.new_stream))
    assert "write a stream (.arrows)" in refusal(vecconv.convert, path, tmp_path / "a.arrow")
    assert vecconv.convert(path, tmp_path / "a.arrows", verify=True).verified


@both_forms
def test_no_python_code_gets_to_see_an_extension_type(file, new):
    class Claimed(pa.ExtensionType):
        calls = 0

        def __init__(self):
            super().__init__(pa.string(), "test.claimed")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            cls.calls += 1
            return cls()

    path = file(ipc(table_with(text=Claimed().wrap_array(pa.array(TEXTS))), new))
    pa.register_extension_type(Claimed())
    try:
        Claimed.calls = 0
        with remarks("the column 'text' has the extension type 'test.claimed'"):
            assert vecconv.load(path).columns == {"text": TEXTS}
        assert not Claimed.calls
    finally:
        pa.unregister_extension_type("test.claimed")


def test_offsets_that_point_outside_their_buffer(file):
    offsets = np.array([0, 6, 6, 12], "i4")
    path = file(
        ipc(TABLE).replace(offsets.tobytes(), (offsets * [1, 1 << 20, 1, 1]).astype("i4").tobytes())
    )
    assert "damaged" in refusal(vecconv.load, path)
    assert "damaged" in refusal(lambda: vecconv.open(path).columns["text"][0])


def test_a_stream_must_end_at_its_end_mark(file):
    whole = ipc(TABLE, pa.ipc.new_stream, 2)
    assert "give joined files as separate inputs" in refusal(vecconv.load, file(whole * 2))
    assert "--ignore-count reads the batches up to here" in refusal(vecconv.load, file(whole[:-9]))
    with warns("may be cut short"):
        assert_table(vecconv.load(file(whole[:-9]), ignore_count=True), KEYS[:2], VALUES[:2])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_feather_1_is_refused_with_advice_that_works(tmp_path):
    frame = pd.DataFrame({"id": KEYS, **{f"d{n}": VALUES[:, n] for n in range(3)}})
    frame.to_feather(old := tmp_path / "old.feather", version=1)
    assert "pandas.read_feather(IN).to_feather(OUT)" in refusal(vecconv.load, old)
    pd.read_feather(old).to_feather(new := tmp_path / "new.feather")
    assert_table(vecconv.load(new))


def saved_dataset(folder, names=("z.arrow", "a.arrow")):
    """As `datasets` leaves it after `save_to_disk` and a `map`."""
    folder.mkdir(exist_ok=True)
    for name, part in zip([*names, "cache-1.arrow"], [TABLE[:2], TABLE[2:], TABLE], strict=True):
        (folder / name).write_bytes(ipc(part, pa.ipc.new_stream))
    (folder / "dataset_info.json").write_text("{}")
    state = {"_data_files": [{"filename": name} for name in names], "_split": None}
    (folder / "state.json").write_text(json.dumps(state))
    return folder


def test_a_saved_dataset_is_the_files_that_it_lists_in_that_order(tmp_path):
    assert_table(vecconv.load(saved_dataset(tmp_path)))
    (tmp_path / "a.arrow").unlink()
    assert "lists 'a.arrow', which the folder lacks" in refusal(vecconv.load, tmp_path)


def test_several_splits_need_a_choice(tmp_path, file):
    saved_dataset(tmp_path / "train"), saved_dataset(tmp_path / "test")
    file('{"splits": ["train"]}', "dataset_dict.json")
    assert_table(vecconv.load(tmp_path))
    file('{"splits": ["train", "test"]}', "dataset_dict.json")
    assert "the splits 'train', 'test'; name the folder of one" in refusal(vecconv.load, tmp_path)
    assert_table(vecconv.load(tmp_path / "train"))
