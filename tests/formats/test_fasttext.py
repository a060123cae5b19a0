import gzip
import hashlib
import re
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vecconv
from tests.support import any_warnings, assert_table, refusal, warns
from vecconv.formats.fasttext import format as fasttext

KEYS = ["</s>", "a", "élm", "山水", "😀x", "aaaaaaa", "internationalisation"]
WORDS = [key.encode() for key in KEYS]


def input_matrix(rows, dim):
    return (np.arange(rows * dim) * 7919 % 1009 - 504).astype("<f4").reshape(rows, dim) / 77


def model(words=WORDS, labels=(), dim=3, buckets=97, minn=3, maxn=6, version=12, **odd):
    """The bytes of a model. Version None is the layout of the first releases."""
    matrix = odd.get("matrix", input_matrix(len(words) + buckets, dim))
    entries = [(word, 0) for word in words] + [(label, 1) for label in labels]
    outputs = len(labels or words)

    def new(part):
        return part if version else b""

    return b"".join(
        [
            new(struct.pack("<ii", 793712314, version or 0)),
            struct.pack("<8i", dim, 5, 5, 1, 5, 1, 2, 3 if labels else 2),
            struct.pack("<4id", buckets, minn, maxn, 100, 1e-4),
            struct.pack("<3iq", len(entries), len(words), len(labels), 9 * len(entries)),
            new(struct.pack("<q", odd.get("pruned", -1))),
            *(word + struct.pack("<xqb", 9, kind) for word, kind in entries),
            new(bytes([odd.get("quantized", 0)])),
            struct.pack("<qq", *matrix.shape) + matrix.tobytes(),
            new(b"\0") + struct.pack("<qq", outputs, dim) + bytes(4 * outputs * dim),
        ]
    )


def one_by_one(words=WORDS, dim=3, buckets=97, minn=3, maxn=6, plain=b"</s>"):
    """The recipe, a word and a byte at a time."""
    matrix, vectors = input_matrix(len(words) + buckets, dim), []
    for number, word in enumerate(words):
        characters = re.findall(rb"(?s).[\x80-\xbf]*", b"<%b>" % word)
        rows = [number]
        for start in range(len(characters) if word != plain else 0):
            for length in range(max(minn, 1), min(maxn, len(characters) - start) + 1):
                if length > 1 or 0 < start < len(characters) - 1:
                    value = 2166136261
                    for byte in memoryview(b"".join(characters[start:][:length])).cast("b"):
                        value = (value ^ byte) * 16777619 % 2**32
                    rows.append(len(words) + value % buckets)
        vectors.append(sum(matrix[rows], np.float32(0)) * np.float32(1 / len(rows)))
    return np.array(vectors)


# The digests are of what fastText 0.9.3 gives for these very models.
@pytest.mark.parametrize(
    ("settings", "digest"),
    [
        ({}, "61e144a6eccc2a6d"),
        ({"minn": 1, "maxn": 2}, "d3e51f8c76c133a1"),
        ({"minn": 5, "maxn": 5, "dim": 300}, "338708311c1c488d"),
        ({"labels": [b"__label__x"]}, "61e144a6eccc2a6d"),
        ({"labels": [b"__label__x"], "version": 11}, "c9d6f41912e5d4f7"),
        ({"version": 11}, "61e144a6eccc2a6d"),
    ],
)
def test_the_bits_that_fasttext_gives(file, settings, digest):
    table = vecconv.load(file(model(**settings), "model.bin"))
    assert table.keys == KEYS
    assert hashlib.sha256(table.vectors.tobytes()).hexdigest()[:16] == digest


@given(
    words=st.lists(
        st.lists(st.sampled_from(b"a<>\n\x80\xbf\xc3\xff"), max_size=9).map(bytes),
        min_size=1,
        max_size=6,
        unique=True,
    ),
    minn=st.integers(0, 5),
    maxn=st.integers(0, 8),
    dim=st.integers(1, 3),
)
def test_any_bytes_and_lengths(file, words, minn, maxn, dim):
    settings = {"minn": minn, "maxn": maxn, "dim": dim}
    table = vecconv.load(file(model(words, **settings)), encoding="latin-1")
    assert_table(table, [word.decode("latin-1") for word in words], one_by_one(words, **settings))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("threads", [1, 3])
def test_many_batches(file, monkeypatch, pack, threads):
    monkeypatch.setattr(fasttext, "BATCH_BYTES", 400_000)
    keys = [f"é{number**3}" for number in range(400)] + KEYS
    words = [key.encode() for key in keys]
    path, wanted = file(pack(model(words, dim=1000))), one_by_one(words, dim=1000)
    assert_table(vecconv.load(path, threads=threads), keys, wanted)
    assert_table(vecconv.load(path, threads=threads, limit=150), keys[:150], wanted[:150])
    assert len(list(vecconv.batches(path))) == 5


def test_a_dictionary_of_many_megabytes(file):
    keys = [f"{number:0300}" for number in range(20_000)]
    content = model([key.encode() for key in keys], buckets=0, maxn=0)
    assert_table(vecconv.load(file(content)), keys, input_matrix(20_000, 3))


def test_a_model_that_gensim_trained(tmp_path):
    pytest.importorskip("gensim")
    from gensim.models.fasttext import FastText, save_facebook_model

    trained = FastText([KEYS[1:]] * 5, vector_size=8, bucket=50, min_count=1, workers=1)
    save_facebook_model(trained, str(tmp_path / "model.bin"))
    table = vecconv.load(tmp_path / "model.bin")
    assert table.keys == trained.wv.index_to_key
    # gensim divides where fastText multiplies.
    np.testing.assert_array_max_ulp(table.vectors, trained.wv.vectors, 2)


def test_the_old_layout(file):
    assert_table(vecconv.load(file(model(version=None), "m.bin")), KEYS, one_by_one(plain=None))


def test_minus_zero_becomes_zero_as_in_fasttext(file):
    content = model([b"a"], dim=1, buckets=0, maxn=0, matrix=np.float32([[-0.0]]))
    assert_table(vecconv.load(file(content)), ["a"], np.float32([[0.0]]))


def test_words_in_another_encoding_are_hashed_as_they_are_stored(file):
    words = [b"a", "žluť".encode("cp852"), b"b"]
    path, wanted = file(model(words)), one_by_one(words)
    assert_table(vecconv.load(path, encoding="cp852"), ["a", "žluť", "b"], wanted)
    assert re.search("entry 2: .* not valid UTF-8.*--encoding", refusal(vecconv.load, path))
    assert_table(vecconv.load(path, limit=1), ["a"], wanted[:1])
    with warns("bad rows skipped: 1"):
        assert_table(vecconv.load(path, on_bad_row="skip", limit=2), ["a", "b"], wanted[::2])


def patched(offset, value):
    return model()[:offset] + struct.pack("<i", value) + model()[offset + 4 :]


BAD_MODELS = {
    "quantized or pruned": model(quantized=1),
    "use the .bin": model(quantized=1, pruned=0),
    "version up to 12, found 13": model(version=13),
    "expected a width": patched(8, -1),
    "n-grams of 0 to 64": patched(48, 1 << 30),
    "do not fit together": patched(68, 1 << 30),
    "shape (1073741831, 3), found (104, 3)": patched(40, 1 << 30),
    "entry 1 (byte 92): expected a word": patched(102, 1 << 24),
    "dictionary is damaged": model([b"a" * (3 << 20)]),
    "ends inside its dictionary": model()[:110],
    "expected at least": model()[:900],
    "altered": model()[:900] + b"\r" + model()[900:],
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("problem", BAD_MODELS)
def test_a_bad_model_is_refused_with_the_cause(file, pack, problem):
    assert problem in refusal(vecconv.load, file(pack(BAD_MODELS[problem])))


def test_a_cut_after_the_word_vectors_is_a_warning(file):
    with warns("only after the word vectors"):
        assert_table(vecconv.load(file(model()[:-5])), KEYS, one_by_one())


@pytest.mark.parametrize("version", [12, None])
def test_no_cut_or_changed_byte_crashes(file, version):
    whole = model(WORDS[:3], buckets=2, version=version)
    for at in range(1, len(whole)):
        for content in (whole[:at], whole[:at] + b"\x7f" + whole[at + 1 :]):
            try:
                with any_warnings():
                    table = vecconv.load(file(content), format="fasttext")
            except vecconv.VecconvError:
                continue
            assert table.vectors.shape == (3, 3)
