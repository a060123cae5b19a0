"""What a format cannot hold goes beside it, and comes back."""

import gzip
import json
import os
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from vecconv import VecconvError

KEYS = ["a", "b", "c"]
VALUES = np.array([[0.6, 0.8, 0], [0, 1, 0], [0.8, 0, 0.6]], np.float32)
PLAIN = {"text": ["one\ttwo", "é\n", None], "page": [1, None, 3]}
TYPED = {
    "small": pa.array([1, None, -3], pa.int16()),
    "huge": pa.array([2**64 - 1, 0, None], pa.uint64()),
    "single": pa.array([0.1, None, 2], pa.float32()),
    "day": pa.array([date(2020, 1, 2), None, date(1, 1, 1)]),
    "moment": pa.array([1, None, 10**18 + 1], pa.timestamp("ns", "Europe/Paris")),
    "far": pa.array([1, None, 10**15], pa.timestamp("ms")),
    "clock": pa.array([time(1, 2, 3, 4), None, time(0)]),
    "span": pa.array([-1, None, 10**15 + 1], pa.duration("ns")),
    "price": pa.array([Decimal("1.50"), None, Decimal("-0.01")]),
    "raw": pa.array([b"\0\xff", b"", None]),
    "size": pa.DictionaryArray.from_arrays(
        pa.array([2, 0, None], pa.int8()), ["S", "M", "L"], ordered=True
    ),
    "code": pa.array(["007", "1", None]).dictionary_encode(),
    "pairs": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    "nested": pa.array([{"at": [datetime(2020, 1, 1)], "n": 1}, None, {"at": [], "n": None}]),
    "nothing": pa.array([None] * 3, pa.string()),
}
OUTPUTS = [
    *("o.npy", "o.vec", "o.bin", "o.fvecs", "o.safetensors", "o.faiss", "o.npz", "o.h5"),
    *("o.csv", "o.tsv", "o.jsonl", "o.json", "o.vecl", "o.arrow", "o.npy.gz", "o.ark"),
]


def names():
    return sorted(name for name in os.listdir() if not name.startswith("in."))


def columns_of(table):
    return {name: list(column) for name, column in table.columns.items()}


def saved(path="o.npy", **options):
    return vecconv.save(path, VALUES, KEYS, columns=PLAIN, **options)


@pytest.mark.parametrize("out", OUTPUTS)
def test_typed_columns_come_back_exactly(out):
    vectors = pa.array(VALUES.tolist(), pa.list_(pa.float32()))
    pq.write_table(pa.table({"id": KEYS, "embedding": vectors, **TYPED}), "in.parquet")
    report = vecconv.convert("in.parquet", out, verify=True, metric="l2", meta={"model": "m"})
    assert report.not_verified == ()
    vecconv.convert(out, "back.parquet")
    given, back = pq.read_table("in.parquet"), pq.read_table("back.parquet")
    assert back.column_names == given.column_names
    for name in TYPED:
        assert back[name].equals(given[name]), name
    table = vecconv.load("back.parquet")
    assert (table.metric, table.metadata) == ("l2", {"model": "m"})


@pytest.mark.parametrize("format", [None, "projector"])
@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_columns_without_a_type_come_back_exactly(read, format):
    columns = {
        "day": [date(2020, 1, 2), "2020-01-03", None],
        "score": [1.5, float("inf"), "inf"],
        "mixed": [{"$date": "x"}, (1, b"2"), 2**70],
        "other": [UUID(int=1), timedelta(1), {"$uuid": "text"}],
    }
    vecconv.save("o.npy", VALUES, KEYS, columns=columns, verify=True, format=format)
    table = read("o.npy")
    assert (list(table.keys), columns_of(table)) == (KEYS, columns)
    assert table.columns["mixed"][-1] == 2**70


def test_pandas_reads_the_columns_file():
    more = {"score": [1.5, float("nan"), 2.0], "day": [date(2020, 1, 2)] * 3}
    vecconv.save("o.npy", VALUES, KEYS, columns=PLAIN | more)
    frame = pd.read_json("o.npy.columns.jsonl", lines=True)
    assert frame["text"][:2].tolist() == PLAIN["text"][:2]
    assert frame["score"].isna().tolist() == [False, True, False]
    assert frame["day"].tolist() == ["2020-01-02"] * 3


@pytest.mark.parametrize("out", ["o.bin", "o.csv", "o.jsonl", "o.vec"])
def test_names_alone_make_no_side_file(out):
    frame = pd.DataFrame({"word": KEYS, "vec": list(VALUES)})
    frame.assign(**({"text": KEYS, "n": 1} if out in ("o.csv", "o.jsonl") else {})).to_parquet(
        "in.parquet"
    )
    vecconv.convert("in.parquet", out)
    assert names() == [out]


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "uint8"])
@pytest.mark.parametrize("out", ["o.vec", "o.csv", "o.jsonl", "o.npy"])
def test_the_type_of_the_values_comes_back(out, dtype):
    vecconv.save(out, given := (VALUES * 10).round().astype(dtype), KEYS, verify=True)
    assert (found := vecconv.load(out).vectors).dtype == dtype
    assert np.array_equal(found, given)


def test_widened_values_come_back_narrow():
    vecconv.save("o.fvecs", given := VALUES.astype(np.float16))
    assert vecconv.open("o.fvecs").vectors.tobytes() == given.tobytes()


def test_the_scale_comes_back():
    vecconv.save("o.npy", VALUES, dtype="int8", verify=True)
    assert np.load("o.npy").dtype == np.int8
    for read in (vecconv.load, vecconv.open):
        assert np.allclose(read("o.npy").vectors[:], VALUES, atol=0.005)


@pytest.mark.parametrize("out", ["o.npy", "o.vec", "o.csv", "o.vecl"])
def test_integer_keys_and_the_name_of_the_text_come_back(out):
    columns = {"id": pa.array([7, 8, 9], pa.int32()), "embedding": VALUES.tolist()}
    pq.write_table(pa.table({**columns, "text": KEYS, "note": KEYS}), "in.parquet")
    vecconv.convert("in.parquet", out, text="note")
    assert vecconv.convert(out, "back.parquet").text_from == "note"
    assert pq.read_table("back.parquet")["id"].type == pa.int32()


def test_late_columns_go_beside():
    rows = [{"id": str(n), "embedding": [n, 0.5]} for n in range(60_000)]
    rows[-1]["late"] = "here"
    Path("in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    vecconv.convert("in.jsonl", "o.vec", verify=True)
    assert list(vecconv.load("o.vec").columns["late"]) == [None] * 59_999 + ["here"]


def test_columns_that_are_not_wanted_are_not_read():
    saved()
    assert columns_of(vecconv.load("o.npy", keep="page", limit=2)) == {"page": [1, None]}
    os.remove("o.npy.columns.jsonl")
    with pytest.raises(VecconvError, match=r"o.npy.columns.jsonl, which is missing.*--keep ''"):
        vecconv.load("o.npy")
    vecconv.convert("o.npy", "p.vec", keep="")
    assert not os.path.exists("p.vec.meta.json")


def test_replacing_a_set_removes_its_old_side_files():
    saved()
    os.remove("o.npy")
    os.remove("o.npy.keys.txt")
    with pytest.raises(VecconvError, match="already exists; pass --force"):
        vecconv.save("o.npy", VALUES)
    vecconv.save("o.npy", VALUES, overwrite=True)
    assert names() == ["o.npy"]


def test_another_tools_description_is_left_alone():
    Path("o.npy.meta.json").write_text('{"metric": "l2"}')
    vecconv.save("o.npy", VALUES)
    assert vecconv.load("o.npy").metric is None
    os.rename("o.npy.meta.json", "q.npy.meta.json")
    with pytest.raises(VecconvError, match="already exists"):
        saved("q.npy")
    assert not os.path.exists("q.npy")


def test_an_edited_file_is_refused_and_the_remedy_works():
    saved("o.csv", metric="l2")
    Path("o.csv").write_text(Path("o.csv").read_text().replace("one", "uno"))
    with pytest.raises(VecconvError, match=r'delete the item "files" in o.csv.meta.json'):
        vecconv.load("o.csv")
    meta = json.loads(Path("o.csv.meta.json").read_text())
    del meta["vecconv"]["files"]
    Path("o.csv.meta.json").write_text(json.dumps(meta, sort_keys=True))
    table = vecconv.load("o.csv")
    assert (table.metric, table.columns["text"][0]) == ("l2", "uno\ttwo")


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
def test_side_files_of_an_earlier_file_are_refused(read):
    saved()
    np.save("o.npy", -VALUES)
    with pytest.raises(VecconvError, match=r"not the file that o\.npy\.meta\.json was written"):
        read("o.npy")


def test_a_set_can_be_compressed_and_renamed():
    saved()
    Path("o.npy.gz").write_bytes(gzip.compress(Path("o.npy").read_bytes()))
    os.remove("o.npy")
    with pytest.raises(VecconvError, match=r"rename that to o\.npy\.gz\.meta\.json"):
        vecconv.load("o.npy.gz")
    for ending in (".meta.json", ".keys.txt", ".columns.jsonl"):
        os.rename("o.npy" + ending, "o.npy.gz" + ending)
    assert columns_of(vecconv.load("o.npy.gz")) == PLAIN


@pytest.mark.parametrize("read", [vecconv.load, vecconv.open])
@pytest.mark.parametrize("text", ["{}\n", "{}\n" * 4, "{}\n[]\n{}\n", "{}\n{\n{}\n"])
def test_a_damaged_columns_file_is_refused(read, text):
    saved()
    meta = json.loads(Path("o.npy.meta.json").read_text())
    del meta["vecconv"]["files"]
    Path("o.npy.meta.json").write_text(json.dumps(meta))
    Path("o.npy.columns.jsonl").write_text(text)
    with pytest.raises(VecconvError, match=r"o\.npy\.columns\.jsonl.*--keep ''"):
        columns_of(read("o.npy"))


def test_shards_have_side_files_of_their_own():
    saved("parts/o.npy", shard_rows=1, metric="dot")
    saved("parts/o.npy", shard_rows=2, metric="l2", overwrite=True)
    assert len(os.listdir("parts")) == 8
    runs = [vecconv.convert("parts", "each/", target_format="fvecs", resume=True) for _ in "12"]
    os.remove("each/o-00001.fvecs.columns.jsonl")
    runs.append(vecconv.convert("parts", "each/", target_format="fvecs", resume=True))
    assert [run.resumed for run in runs] == [0, 2, 1]
    for given in ("parts", "parts/*", "each"):
        table = vecconv.load(given)
        assert (columns_of(table), table.metric) == (PLAIN, "l2")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_side_files_get_the_mode_of_their_file():
    vecconv.save("o.npy", VALUES)
    os.chmod("o.npy", 0o640)
    saved(overwrite=True)
    assert [os.stat(name).st_mode & 0o777 for name in names()] == [0o640] * 4


def test_verify_covers_the_columns_file(monkeypatch):
    monkeypatch.setattr("vecconv.writing.side_files.bare_lines", lambda cells, *_: [b"0"] * 3)
    with pytest.raises(VecconvError, match="differs in its column 'text'"):
        saved(verify=True)
    assert names() == []


def test_a_loss_on_a_pipe_needs_a_flag(capfdbinary):
    saved(metric="l2")
    with pytest.raises(VecconvError, match=r"the metric l2.*--drop-meta"):
        vecconv.convert("o.npy", "-", target_format="word2vec", keep="")
    with pytest.raises(VecconvError, match=r"the columns.*--keep ''"):
        vecconv.convert("o.npy", "-", target_format="word2vec", drop_meta=True)
    assert capfdbinary.readouterr().out == b""
    vecconv.convert("o.npy", "-", target_format="word2vec", drop_meta=True, keep="")
    assert capfdbinary.readouterr().out.startswith(b"3 3\n")


RUN = ["=A1", "=1+1", " =SUM(A1)", "+cmd|' /C calc'!A0", "-2+3+f(1)", "@SUM(1)", '=""&F("a b")']
LEFT = ["-LRB-", "@bob", "- an item", "- see f(x)", "=", "==", "=)", "-1", "+1 (555)", "'tis"]


@pytest.mark.parametrize("out", ["o.csv", "o.tsv"])
def test_formulas_are_guarded_and_come_back(out):
    texts = [*RUN, *LEFT, "'=A1", "''=A1"]
    columns, vectors = {"=B2": texts}, np.full((len(texts), 2), 0.5, np.float32)
    vecconv.save(out, vectors, texts, columns=columns, verify=True)
    frame = pd.read_csv(out, sep="," if out == "o.csv" else "\t")
    written = [*("'" + text for text in RUN), *LEFT, "''=A1", "'''=A1"]
    assert frame["id"].tolist() == frame["'=B2"].tolist() == written
    table = vecconv.load(out, keep="=B2")
    assert (list(table.keys), columns_of(table)) == (texts, columns)
    os.remove(out + ".meta.json")
    assert list(vecconv.load(out).keys) == written


def test_no_guard_no_description():
    vecconv.save("o.csv", np.ones((len(LEFT), 2), np.float32), LEFT)
    vecconv.save("p.csv", np.ones((len(RUN), 2), np.float32), RUN, spreadsheet_safe=False)
    assert names() == ["o.csv", "p.csv"]
    assert list(vecconv.load("p.csv").keys) == RUN


def test_a_guard_on_a_pipe_needs_a_flag(capfd):
    vecconv.save("in.vec", VALUES, ["=A1", "'=A1", "c"])
    with pytest.raises(VecconvError, match="--spreadsheet-safe"):
        vecconv.convert("in.vec", "-", target_format="csv")
    capfd.readouterr()
    vecconv.convert("in.vec", "-", target_format="csv", spreadsheet_safe=True)
    assert capfd.readouterr().out.count("'=A1") == 2


def test_commands_show_the_columns(cli):
    saved()
    assert cli("get", "o.npy", "c", "--show", "page")[1].rstrip().endswith("\t3")
    assert "\t3\n" in cli("similar", "o.npy", "a", "--show", "page")[1]


@pytest.mark.parametrize("out", ["o.npy", "o.vec", "o.fvecs"])
def test_bits_stay_bits(out):
    vecconv.save(out, VALUES, KEYS, binarize=True, verify=True)
    assert vecconv.convert(out, "back.vecl").bits == 3
