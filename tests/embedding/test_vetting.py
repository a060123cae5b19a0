import json

import pytest

from vecconv.embedding.local import vet

DENSE = {"type": "sentence_transformers.models.Dense", "path": "2_Dense"}
REFUSED = {
    "a module of its own": ("modules.json", [{"type": "custom.Transformer", "path": ""}]),
    "another part of the library": ("modules.json", [{**DENSE, "type": "sentence_transformers.a"}]),
    "a module without safetensors": ("modules.json", [DENSE]),
    "a module elsewhere": ("modules.json", [{**DENSE, "path": "../model"}]),
    "an architecture of its own": ("config.json", {"auto_map": {"AutoModel": "own.Model"}}),
    "a kernel": ("config.json", {"_attn_implementation": "owner/kernel"}),
    "an adapter": ("adapter_config.json", {"base_model_name_or_path": "owner/base"}),
    "other shards": ("model.safetensors.index.json", {"weight_map": {"w": "part.bin"}}),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_model_that_needs_code_or_pickles_is_refused(tmp_path, case):
    (folder := tmp_path / "model").mkdir()
    with pytest.raises(ValueError, match="safetensors"):
        vet(folder)
    (folder / "model.safetensors").touch()
    vet(folder)
    (folder / REFUSED[case][0]).write_text(json.dumps(REFUSED[case][1]))
    with pytest.raises(ValueError, match=r"module|setting|safetensors"):
        vet(folder)
