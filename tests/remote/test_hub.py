import pytest
from huggingface_hub import snapshot_download

import vecconv

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def test_a_models_address_works_like_its_folder():
    try:
        folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"the model cannot be fetched: {error}")
    found = vecconv.diff(f"hf://{MODEL}", folder)
    assert (found.equal, found.rows) == (True, (30522, 30522))
