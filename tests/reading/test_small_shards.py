"""Small shards that are read together give what they give when each is opened alone."""

import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import vecconv
from tests.support import our_warnings
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.parquet.format import Parquet
from vecconv.reading import concat, small_shards

COUNT, ODD = 16, 5


def matrix(n):
    return np.arange((2 + n % 2) * 3, dtype=np.float32).reshape(-1, 3) + n + 0.5


def cells(n, **changes):
    rows = range(len(matrix(n)))
    columns = {
        "id": [10 * n + row for row in rows],
        "text": [f"passage {n} {row}" for row in rows],
        "meta": [{"page": row} for row in rows],
        "embedding": list(matrix(n)),
    }
    return {name: column for name, column in (columns | changes).items() if column is not None}


def parquet(path, n, metadata=None, **changes):
    pq.write_table(pa.table(cells(n, **changes), metadata=metadata), path, write_page_checksum=True)


def jsonl(path, n, end="\n", **changes):
    columns = cells(n, **changes)
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    path.write_text(end.join(json.dumps(row, default=np.ndarray.tolist) for row in rows))


def npy(path, n, change=np.asarray):
    np.save(path, change(matrix(n)))


def keyed(path, n, text=None):
    npy(path, n)
    lines = "".join(f"é {n} {row}\n" for row in range(len(matrix(n)))).encode()
    path.with_name(f"{path.name}.keys.txt").write_bytes(lines if text is None else text)


def frame(path, n, start=0):
    pd.DataFrame(cells(n), pd.RangeIndex(start, start + len(matrix(n)))).to_parquet(path)


def doc_ids(path, n, ids=None):
    parquet(path, n, id=None, doc_id=ids or cells(n)["id"])


def ours(path, n):
    columns = {"mixed": [1, "a", None][: len(matrix(n))]}
    vecconv.save(path, matrix(n), cells(n)["id"], columns=columns, dtype="float16", metric="dot")


def rewritten(change):
    return lambda path, n: path.write_bytes(change(path.read_bytes()))


def like(write, **changes):
    return lambda path, n: write(path, n, **changes)


OF_CELLS = {
    "lacks a column": {"text": None},
    "has one more": {"more": [1, 2, 3]},
    "text ids": {"id": ["a", "b", "c"]},
    "digits as ids": {"id": ["1001", "1002", "1003"]},
    "a null id": {"id": [1001, None, 1003]},
    "no ids": {"id": None},
    "repeated ids": {"id": [0, 0, 0]},
    "wider": {"embedding": [np.ones(4, np.float32) / 2] * 3},
    "ragged": {"embedding": [np.ones(size, np.float32) / 2 for size in (3, 2, 3)]},
    "doubles": {"embedding": [np.ones(3) / 3] * 3},
    "renamed": {"embedding": None, "vector": list(matrix(ODD))},
}
OF_BYTES = {"cut": lambda data: data[:-7], "empty": lambda _: b"", "gzip": gzip.compress}
WRITERS = {npy: "npy", keyed: "npy", jsonl: "jsonl"}
ODD_SHARDS = {
    **{
        f"{w.__name__} {n}": (w, like(w, **c))
        for w in (parquet, jsonl)
        for n, c in OF_CELLS.items()
    },
    **{
        f"{w.__name__} {n}": (w, rewritten(c))
        for w in (parquet, jsonl, npy)
        for n, c in OF_BYTES.items()
    },
    "checksum": (parquet, rewritten(lambda data: data.replace(b"passage", b"massage"))),
    "metadata": (parquet, like(parquet, metadata={"model": "other"})),
    "long list": (
        like(parquet, more=None),
        lambda path, n: parquet(
            path,
            n,
            embedding=pa.ListArray.from_arrays([0, 0, 0, 3 << 20], pa.nulls(3 << 20, "float")),
        ),
    ),
    "repeated doc_id": (doc_ids, like(doc_ids, ids=[7, 7, 7])),
    "pandas' index": (frame, like(frame, start=50)),
    "blank lines": (jsonl, like(jsonl, end="\n\n")),
    "by columns": (npy, like(npy, change=np.asfortranarray)),
    "big-endian": (npy, like(npy, change=lambda m: m.astype(">f4"))),
    "NaN": (npy, like(npy, change=lambda m: m * np.nan)),
    "npy goes on": (npy, rewritten(lambda data: data + data[-12:])),
    "a key file": (npy, keyed),
    "no key file": (keyed, lambda path, _: path.with_name(f"{path.name}.keys.txt").unlink()),
    "few keys": (keyed, like(keyed, text=b"a\nb\n")),
    "CRLF": (keyed, like(keyed, text=b"a\r\nb\r\nc\r\n")),
    "BOM": (keyed, like(keyed, text=b"\xef\xbb\xbfa\nb\nc\n")),
    "Latin-1": (keyed, like(keyed, text=b"\xe9\nb\nc\n")),
    "torn": (keyed, lambda path, _: path.with_name(f"{path.name}.vecconv-pending").touch()),
}


def shards(tmp_path, write):
    (folder := tmp_path / "in").mkdir()
    paths = [folder / f"part-{n}.{WRITERS.get(write, 'parquet')}" for n in range(COUNT)]
    for n, path in enumerate(paths):
        write(path, n)
    return paths


def outcomes(folder, **options):
    def converted(folder, **options):
        vecconv.convert(
            folder, output := folder.with_name("out.parquet"), overwrite=True, **options
        )
        return vecconv.load(output)

    found = []
    for job in (vecconv.load, converted):
        with our_warnings() as said:
            try:
                table = job(folder, **options)
                columns = {name: list(column) for name, column in table.columns.items()}
                keys, vectors = table.keys and list(table.keys), table.vectors
                found.append((vectors.dtype, vectors.tobytes(), keys, columns, table.metric))
            except vecconv.VecconvError as error:
                found.append(str(error))
        found.append([str(warning.message) for warning in said])
    return found


def alone(monkeypatch, folder, **options):
    monkeypatch.setattr(small_shards, "_together", lambda *_: None)
    return outcomes(folder, **options)


@pytest.mark.parametrize("write", [parquet, frame, doc_ids, ours, jsonl, npy, keyed])
@pytest.mark.parametrize("options", [{}, {"keep": [], "threads": 1}, {"on_bad_row": "skip"}])
def test_alike_shards_are_not_opened_one_by_one(tmp_path, monkeypatch, write, options):
    folder, opened, open_input = shards(tmp_path, write)[0].parent, [], concat.open_input
    monkeypatch.setattr(small_shards, "_RUN_SHARDS", 4)
    monkeypatch.setattr(
        concat, "open_input", lambda *a, **k: opened.append(a) or open_input(*a, **k)
    )
    found = outcomes(folder, **options)
    assert len(opened) <= 5
    assert found[0][1] == np.concatenate([*map(matrix, range(COUNT))], dtype=found[0][0]).tobytes()
    assert found == alone(monkeypatch, folder, **options)


@pytest.mark.parametrize("case", ODD_SHARDS)
def test_an_odd_shard_gives_what_it_gives_alone(tmp_path, monkeypatch, case):
    write, spoil = ODD_SHARDS[case]
    spoil(path := shards(tmp_path, write)[ODD], ODD)
    found = outcomes(path.parent)
    assert all(path.name in outcome for outcome in found if isinstance(outcome, str))
    assert found == alone(monkeypatch, path.parent)


SAME, DISTINCT = [7, 7, 7], [1, 2, 3]
OTHER_ROLES = {
    "a key": ({"doc_id": SAME}, {"doc_id": DISTINCT}),
    "another key": ({"doc_id": SAME, "uuid": DISTINCT}, {"doc_id": DISTINCT, "uuid": DISTINCT}),
    "prose": ({"title": [*"abc"]}, {"title": [f"it is far too long a {x}" for x in "abc"]}),
    "one more vector": ({"id": DISTINCT}, {"id": DISTINCT, "vector": [[0.5] * 3] * 3}),
    "a rival": ({"id": DISTINCT, "vector": [*"abc"]}, {"id": DISTINCT, "vector": ["[0.5, 1]"] * 3}),
}


@pytest.mark.parametrize("write", [parquet, jsonl])
@pytest.mark.parametrize("case", OTHER_ROLES)
@pytest.mark.parametrize("options", [{}, {"keep": []}])
def test_each_shards_cells_choose_its_roles(tmp_path, monkeypatch, write, case, options):
    for n, path in enumerate(paths := shards(tmp_path, write)):
        write(path, ODD, **{"id": None, **OTHER_ROLES[case][n == ODD]})
    found = outcomes(paths[0].parent, **options)
    assert found == alone(monkeypatch, paths[0].parent, **options)
    assert options or paths[ODD].name in found[0]


@pytest.mark.parametrize("case", ["parquet wider", "repeated doc_id"])
def test_an_unlike_shard_is_refused_before_any_row(tmp_path, case):
    write, spoil = ODD_SHARDS[case]
    spoil(path := shards(tmp_path, write)[ODD], ODD)
    with pytest.raises(vecconv.VecconvError, match=f"{path.name}: this shard has"):
        next(vecconv.batches(path.parent))


@pytest.mark.parametrize(("length", "is_joined"), [(10, True), (100_000, False)])
def test_a_long_text_that_repeats_is_not_decoded_at_once(tmp_path, length, is_joined):
    texts = pa.DictionaryArray.from_arrays([0] * 400, ["x" * length])
    columns = {"text": texts, "embedding": list(np.arange(1200.0).reshape(-1, 3))}
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet", store_schema=False)
    sources = [Source.of_bytes(path.read_bytes(), Notes(""))]
    assert bool(Parquet().read_together(sources, ReadOptions(), "count")) is is_joined


def test_an_empty_first_shard_does_not_count_for_the_others(tmp_path, monkeypatch):
    np.save(first := shards(tmp_path, npy)[0], matrix(0)[:0])
    monkeypatch.setattr(small_shards, "_RUN_SHARDS", 4)
    vecconv.convert(first.parent, output := tmp_path / "out.npy")
    assert np.array_equal(np.load(output), np.concatenate([*map(matrix, range(1, COUNT))]))


def test_a_kept_column_may_be_in_one_shard_only(tmp_path):
    parquet(path := shards(tmp_path, parquet)[ODD], ODD, more=[1, 2, 3])
    with pytest.warns(vecconv.VecconvWarning, match="'more' is not in"):
        table = vecconv.load(path.parent, keep=["more"])
    assert list(filter(None, table.columns["more"])) == [1, 2, 3]


def test_a_shard_that_is_replaced_after_the_listing_is_noticed(tmp_path, monkeypatch):
    path, read_runs = shards(tmp_path, npy)[ODD], concat.read_runs
    monkeypatch.setattr(concat, "read_runs", lambda *given: npy(path, 0) or read_runs(*given))
    with pytest.raises(vecconv.VecconvError, match="changed while"):
        vecconv.load(path.parent)


def values_beside(meta):
    return {"embedding": None, "values": list(matrix(ODD)), "meta": [meta] * 3}


RIVAL = {"embedding": [0.5, 1.5, 2.5]}
NESTED_RIVALS = {
    "better named": (jsonl, values_beside({"page": 1}), values_beside(RIVAL)),
    "in a list": (jsonl, values_beside("a"), values_beside({"parts": [RIVAL]})),
    "of fractions": (jsonl, {}, {"embedding": [[1, 2, 3]] * 3, "meta": [RIVAL] * 3}),
    "as text": (parquet, *(values_beside({"embedding": text}) for text in ("a", "[0.5, 1, 2]"))),
}


@pytest.mark.parametrize("case", NESTED_RIVALS)
@pytest.mark.parametrize("options", [{}, {"keep": []}])
def test_a_rival_may_be_nested_in_one_shard(tmp_path, monkeypatch, case, options):
    write, usual, odd = NESTED_RIVALS[case]
    for n, path in enumerate(paths := shards(tmp_path, write)):
        write(path, ODD, **odd if n == ODD else usual, id=[3 * n, 3 * n + 1, 3 * n + 2])
    found = outcomes(paths[0].parent, **options)
    assert found == alone(monkeypatch, paths[0].parent, **options)
    assert options or paths[ODD].name in found[0]
