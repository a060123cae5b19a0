"""Models that the gguf library wrote."""

import sys

import gguf
import numpy as np
import pytest

import vecconv
from tests.support import assert_table, random_table, refusal, warns

TOKENS = ["<s>", "<0x0A>", "▁oak", "Ġelm", "a b", "\n"]
TABLE = random_table(len(TOKENS), 64)[1]
Kind = gguf.GGMLQuantizationType


def model(folder, table=TABLE, tokens=TOKENS, kind=None, **options):
    writer = gguf.GGUFWriter(path := folder / "model", "llama", **options)
    writer.add_custom_alignment(64)
    writer.add_token_list(tokens)
    writer.add_token_scores([0.5] * len(tokens))
    writer.add_token_merges(["o ak", "e lm"])
    writer.add_tensor("position_embd.weight", TABLE[:3].copy())
    writer.add_tensor("token_embd.weight", table.copy(), raw_dtype=kind)
    writer.add_tensor("output.weight", -TABLE)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_plain_types_are_exact_and_need_no_library(tmp_path, monkeypatch, dtype, order):
    path = model(tmp_path, table := TABLE.astype(dtype), endianess=order)
    monkeypatch.setitem(sys.modules, "gguf", None)
    assert_table(vecconv.load(path), TOKENS, table)
    assert_table(vecconv.open(path), TOKENS, table)
    assert_table(vecconv.load(path, limit=2), TOKENS[:2], table[:2])


def test_bfloat16(tmp_path):
    codes = gguf.quantize(TABLE, Kind.BF16)
    table = vecconv.load(model(tmp_path, codes, kind=Kind.BF16))
    assert (table.vectors.dtype.name, table.vectors.tobytes()) == ("bfloat16", codes.tobytes())


@pytest.mark.parametrize("kind", [Kind.Q8_0, Kind.Q4_1, Kind.Q4_K, Kind.Q6_K])
def test_quantized_types_are_decoded_with_a_warning(tmp_path, kind):
    shape = len(TOKENS), 2 * gguf.GGML_QUANT_SIZES[kind][1]
    codes = np.random.default_rng(0).integers(0, 64, shape, np.uint8)
    path, wanted = model(tmp_path, codes, kind=kind), gguf.dequantize(codes, kind)
    for read in vecconv.load, vecconv.open:
        with warns(f"quantized as {kind.name}, so its values were dequantized"):
            assert_table(read(path), TOKENS, wanted)


def test_another_tensor_has_keys_if_it_has_a_row_for_each_token(tmp_path):
    path = model(tmp_path)
    assert_table(vecconv.load(path, vector="output.weight"), TOKENS, -TABLE)
    assert_table(vecconv.load(path, vector="position_embd.weight"), None, TABLE[:3])
    assert "token_embd.weight" in refusal(vecconv.load, path, vector="tokens")


def test_tokens_and_rows_that_differ_in_number(tmp_path):
    with warns("rows that have no token, as in a padded table, were left out: 2 of 6"):
        assert_table(vecconv.load(model(tmp_path, tokens=TOKENS[:4])), TOKENS[:4], TABLE[:4])
    assert "6 rows, but there are 7 tokens" in refusal(
        vecconv.load, model(tmp_path, tokens=[*TOKENS, "x"])
    )


def test_tokens_that_repeat_or_are_not_utf8(tmp_path):
    path = model(tmp_path, tokens=[b"a", b"b", b"c", b"d", b"\xfe", b"\xff"])
    assert "row 5: the token is not valid UTF-8" in refusal(vecconv.load, path)
    with warns("duplicate"):
        assert vecconv.load(path, encoding_errors="replace").keys[4:] == ["\ufffd"] * 2


def test_a_file_that_is_cut_short(tmp_path, file):
    whole = model(tmp_path, TABLE[:, :3]).read_bytes()
    end = len(whole) - TABLE.nbytes
    for size in range(8, end, 13):
        assert "cut short" in refusal(vecconv.load, file(whole[:size]))
    assert_table(vecconv.load(file(whole[: end - 1]), ignore_count=True), TOKENS, TABLE[:, :3])
