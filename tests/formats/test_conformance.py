"""What every registered format must do."""

import io
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vecconv
import vecconv.plugin
from tests.support import (
    KEYS,
    VALUES,
    any_warnings,
    assert_table,
    random_table,
    refusal,
    warns,
)
from vecconv.formats.registry import all_formats
from vecconv.numeric.dtypes import dtype_named

WRITABLE = [format for format in all_formats().values() if format.writable]
FLOAT32 = [format for format in WRITABLE if "float32" in format.dtypes]


def each(formats, name="format"):
    return pytest.mark.parametrize(name, formats, ids=lambda format: format.name)


def saved(folder, format, vectors, keys, **options):
    path = folder / f"table{format.suffixes[0] if format.suffixes else ''}"
    options.setdefault("metric", format.metric_for_unit_rows)
    vecconv.save(path, vectors, keys, format=format.name, overwrite=True, **options)
    return path


def sample(format, rows, dim):
    keys, vectors = random_table(rows, dim)
    if "float32" not in format.dtypes:
        vectors = (np.abs(vectors) * 20).astype(format.dtypes[0])
    return keys, vectors


@each(WRITABLE)
@pytest.mark.parametrize(("rows", "dim"), [(1, 3), (40, 7), (700, 900), (3, 40_000)])
def test_round_trip_with_detection(tmp_path, format, rows, dim):
    keys, vectors = sample(format, rows, min(dim, format.max_dim))
    path = saved(tmp_path, format, vectors, keys)
    assert_table(vecconv.load(path), keys, vectors)
    found = vecconv.inspect(path)
    assert (found.format, found.rows, found.dim) == (format.name, *vectors.shape)


@each(FLOAT32)
def test_content_alone_is_enough(tmp_path, format):
    keys, vectors = random_table(20, 5)
    path = tmp_path / "nameless"
    vecconv.save(path, vectors, keys, format=format.name, metric=format.metric_for_unit_rows)
    assert_table(vecconv.load(path), keys, vectors)


@each(FLOAT32)
@settings(max_examples=40)
@given(data=st.data())
def test_any_keys_and_bits_come_back_or_are_refused(tmp_path, format, data):
    keys = data.draw(
        st.lists(
            st.text(max_size=6) | st.sampled_from(["#", "1", "0.5", "\ufeff", '"', "nan"]),
            min_size=1,
            max_size=5,
        )
    )
    floats = st.floats(width=32, allow_nan=False, allow_infinity=format.holds_nonfinite)
    vectors = data.draw(
        arrays(np.float32, (len(keys), data.draw(st.integers(1, 10))), elements=floats)
    )
    with any_warnings():
        try:
            path = saved(tmp_path, format, vectors, keys)
        except vecconv.VecconvError as error:
            assert "--on-bad-key" in str(error) or len(set(keys)) < len(keys)  # noqa: PT017
        else:
            assert_table(vecconv.load(path, format=format.name), keys, vectors)


@each(FLOAT32)
@each(FLOAT32, "other")
def test_any_format_converts_to_any_other(tmp_path, format, other):
    target = tmp_path / "converted"
    source = saved(tmp_path, format, VALUES, KEYS)
    vecconv.convert(source, target, target_format=other.name, metric=other.metric_for_unit_rows)
    assert_table(vecconv.load(target, format=other.name))


@each(FLOAT32)
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_chunk_size_threads_and_kernel_change_nothing(
    tmp_path, kernel, chunk_bytes, format, threads
):
    keys, vectors = random_table(9, 11)
    path = saved(tmp_path, format, vectors, keys, threads=threads)
    for size in (1, 7, 64, 301, path.stat().st_size):
        chunk_bytes(size)
        assert_table(vecconv.load(path, threads=threads), keys, vectors)


@each(WRITABLE)
def test_every_declared_dtype_keeps_its_values(tmp_path, format):
    for name in format.dtypes:
        vectors = np.arange(1, 13).reshape(3, 4).astype(dtype_named(name))
        with any_warnings():
            table = vecconv.load(saved(tmp_path, format, vectors, KEYS), format=format.name)
        assert np.array_equal(table.vectors.astype(float), vectors.astype(float))


@each(FLOAT32)
def test_nan_is_kept_with_a_warning_or_refused(tmp_path, format):
    vectors = VALUES.copy()
    vectors[1] = [np.nan, np.inf, -np.inf]
    if not format.holds_nonfinite:
        assert "row 2" in refusal(saved, tmp_path, format, vectors, KEYS)
        assert not list(tmp_path.iterdir())
        return
    with warns("NaN"):
        path = saved(tmp_path, format, vectors, KEYS)
    with warns("NaN or infinity: 1 .row 2"):
        assert_table(vecconv.load(path), KEYS, vectors)


@each(WRITABLE)
def test_limit_and_batches(tmp_path, format):
    keys, vectors = sample(format, 3000, 400)
    path = saved(tmp_path, format, vectors, keys)
    for limit in (0, 5, 2900):
        assert_table(vecconv.load(path, limit=limit), keys[:limit], vectors[:limit])
    batches = list(vecconv.batches(path))
    assert [key for batch in batches for key in batch.keys] == keys
    assert np.array_equal(np.concatenate([batch.vectors for batch in batches]), vectors)


@each(FLOAT32)
def test_through_stdout_and_stdin(monkeypatch, format):
    keys, vectors = random_table(300, 70)
    keyless = format.keys == "none"
    pipe = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(pipe))
    vecconv.save(
        "-",
        vectors,
        keys,
        format=format.name,
        drop_keys=keyless,
        metric=format.metric_for_unit_rows,
    )
    stdout.flush()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pipe.getvalue())))
    assert_table(vecconv.load("-", format=format.name), None if keyless else keys, vectors)


@each(FLOAT32)
def test_brackets_in_the_first_key_of_a_wide_table(tmp_path, format):
    keys, vectors = ["[PAD][0][1]", "b", "c"], random_table(3, 9000)[1]
    assert_table(vecconv.load(saved(tmp_path, format, vectors, keys)), keys, vectors)


@each(WRITABLE)
def test_verify_passes_for_every_dtype_and_for_opening(tmp_path, format):
    for name in format.dtypes:
        vectors = (np.abs(random_table(3, 5)[1]) * 30).astype(dtype_named(name))
        with any_warnings():
            path = saved(tmp_path, format, vectors, KEYS, verify=True)
            loaded = vecconv.load(path, format=format.name)
            for access in ("mmap", "seek"):
                table = vecconv.open(path, format=format.name, access=access)
                assert_table(table, KEYS, loaded.vectors)
                assert np.array_equal(table[KEYS[::-1]], loaded.vectors[::-1])
                del table  # Windows cannot replace a file that is open
