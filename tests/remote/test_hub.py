import pytest
from huggingface_hub import HfFileSystem, snapshot_download

import vecconv

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.timeout(600)
def test_a_models_address_works_like_its_folder():
    try:
        # The download alone would succeed from its cache while the hub is out of reach.
        HfFileSystem().cat_file(f"{MODEL}/model.safetensors", 0, 8)
        folder = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except Exception as error:  # the hub's HTTP library has error classes of its own
        pytest.skip(f"the model cannot be fetched: {error}")
    found = vecconv.diff(f"hf://{MODEL}", folder)
    assert (found.equal, found.rows) == (True, (30522, 30522))
