import json
import struct

import numpy as np
import pytest

import vecconv
from vecconv.bench import datasets
from vecconv.core.errors import UsageError


def generated(folder, dataset, **options):
    return {path.name: path.read_bytes() for path in datasets.generate(folder, dataset, **options)}


def article_files(keys, vectors):
    """The five files as plain Python would write them."""
    rows, dim = vectors.shape
    texts = [" ".join(map(str, row)) for row in vectors]
    rounded = {
        key: [round(value, 3) for value in row]
        for key, row in zip(keys, vectors.tolist(), strict=True)
    }
    lines = {
        "": [f"{key}\t{text}" for key, text in zip(keys, texts, strict=True)],
        ".json": [json.dumps({key: row}) for key, row in rounded.items()],
        ".json2": [json.dumps(rounded)],
        ".onlyvec": texts,
    }
    files = {end: "\n".join([f"{rows} {dim}", *body, ""]).encode() for end, body in lines.items()}
    files[".bin2"] = struct.pack("<ii", rows, dim) + b"".join(
        struct.pack(f"<i{len(key.encode())}s{dim}f", len(key.encode()), key.encode(), *row)
        for key, row in rounded.items()
    )
    return {f"vocal.vec.{rows}{end}": content for end, content in files.items()}


def test_files_are_what_python_would_write(tmp_path, monkeypatch):
    monkeypatch.setattr("vecconv.core.batch.BATCH_BYTES", 4096)
    dataset = datasets.seeded(150, 20)
    batches = list(dataset.batches())
    assert len(batches) > 1
    keys = [key for batch in batches for key in batch.keys]
    vectors = np.vstack([batch.vectors for batch in batches])
    files = generated(tmp_path, dataset)
    assert vectors.tobytes() in files.pop("vocal.vec.150.vecl")
    assert files == article_files(keys, vectors)
    assert len(list(tmp_path.iterdir())) == 6


def test_keys_are_chinese_and_distinct():
    keys = [key for batch in datasets.seeded(70_000, 1).batches() for key in batch.keys]
    assert len(set(keys)) == 70_000
    assert all("\u4e00" <= character <= "\u9fa5" for character in "".join(keys))


def test_text_scales_to_the_articles_size(tmp_path):
    text = generated(tmp_path, datasets.seeded(100, 768))["vocal.vec.100"]
    assert len(text) * 1000 == pytest.approx(880e6, rel=0.01)


def test_a_source_keeps_its_keys_and_can_be_cut(tmp_path):
    keys, vectors = ["a,b", 'q"\\', "é 山", "cut"], np.float32([[0.12345, -0.0002, 7]] * 4)
    vecconv.save(tmp_path / "own.bin", vectors, keys)
    files = generated(tmp_path / "set", datasets.from_file(tmp_path / "own.bin", 3))
    for name, content in article_files(keys[:3], vectors[:3]).items():
        assert files[name] == content


def test_a_keyless_source_gets_row_numbers(file, tmp_path):
    files = generated(tmp_path / "set", datasets.from_file(file("0.5 1.5 2.5\n" * 2), None))
    assert files["vocal.vec.2"] == b"2 3\n0\t0.5 1.5 2.5\n1\t0.5 1.5 2.5\n"


@pytest.mark.filterwarnings("ignore::vecconv.VecconvWarning")
def test_a_source_that_json_cannot_hold_is_refused_before_writing(file):
    with pytest.raises(vecconv.VecconvError, match="NaN"):
        datasets.from_file(file("a 0.5 nan\nb 1.5 2.5\n"), None)


def test_an_existing_file_stops_the_whole_set(file, tmp_path):
    mine = file("mine", "vocal.vec.5.bin2")
    with pytest.raises(UsageError, match="--force"):
        generated(tmp_path, datasets.seeded(5, 4))
    assert list(tmp_path.iterdir()) == [mine]
    assert mine.read_text() == "mine"
    assert len(generated(tmp_path, datasets.seeded(5, 4), overwrite=True)) == 6


def test_the_source_is_never_replaced(tmp_path):
    generated(tmp_path, datasets.seeded(5, 4))
    with pytest.raises(UsageError, match="an input too"):
        generated(tmp_path, datasets.from_file(tmp_path / "vocal.vec.5", None), overwrite=True)
