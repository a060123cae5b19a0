"""Published models, against their makers' own libraries. They are fetched once and then cached."""

from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from safetensors import safe_open
from tokenizers import Tokenizer

import vecconv
from tests.support import assert_table

MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ("embeddings.word_embeddings.weight", "vocab.txt"),
    "distilbert/distilgpt2": ("transformer.wte.weight", "vocab.json"),
}


def fetch(model, *names):
    try:
        return [Path(hf_hub_download(model, name)) for name in names]
    except (HfHubHTTPError, LocalEntryNotFoundError) as error:
        pytest.skip(f"the model hub did not give {model}: {type(error).__name__}")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("model", MODELS)
def test_a_published_model(tmp_path, model):
    tensor, plain = MODELS[model]
    weights, tokenizer, *others = fetch(
        model, "model.safetensors", "tokenizer.json", plain, "config.json", "tokenizer_config.json"
    )
    with safe_open(weights, "np") as opened:
        vectors = opened.get_tensor(tensor)
    oracle = Tokenizer.from_file(str(tokenizer)).compile()
    keys = [oracle.id_to_token(row) for row in range(oracle.get_vocab_size())]

    assert_table(vecconv.load(weights.parent), keys, vectors)
    for vocabulary in (tokenizer, others[0]):
        assert_table(vecconv.load(weights, vector=tensor, keys_file=vocabulary), keys, vectors)
    # As older models come: with no tokenizer.json.
    for path in (weights, *others):
        (tmp_path / path.name).symlink_to(path)
    assert_table(vecconv.load(tmp_path), keys, vectors)
