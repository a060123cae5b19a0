"""A node of which only the ends are parsed arrives as one that is parsed whole."""

import json

import numpy as np
import pytest

import vecconv

FIRST = "excluded_embed_metadata_keys"
NODE = {
    "id_": "old",
    "metadata": {"page": 1},
    FIRST: ["page"],
    "relationships": {"1": {"node_id": "s", "metadata": {"a": 1, "text": "é"}}},
    "text": "",
    "class_name": "TextNode",
}
CHANGES = [
    {},
    {"metadata": {FIRST: 0, "a": 1, "text": "own"}},
    {"metadata": {"a": f'"{FIRST}": 1, "text": 2'}},
    {"last": {"a": 1, "text": "nested"}},
    {"last": {"text": "nested"}},
    {'a, "text': 1},
    {"text": 'a, "text": "b"'},
]


@pytest.mark.parametrize("separators", [(", ", ": "), (",", ":"), (" , ", " : ")])
@pytest.mark.parametrize("order", [list, sorted, reversed])
def test_the_whole_node_arrives(tmp_path, separators, order):
    pytest.importorskip("lance")
    nodes = [dict(order((NODE | change).items())) for change in CHANGES]
    keys = [f"k{n}" for n in range(len(nodes))]
    contents = [json.dumps(node, separators=separators) for node in nodes]
    columns = {"text": ["beside"] * len(nodes), "_node_content": contents}
    source, target = tmp_path / "a.jsonl", tmp_path / "a.lance"
    vecconv.save(source, np.ones((len(nodes), 2)), keys, columns=columns)
    vecconv.convert(source, target, framework="llamaindex")
    found = [json.loads(cell["_node_content"]) for cell in vecconv.load(target).columns["metadata"]]
    for key, node, its in zip(keys, nodes, found, strict=True):
        assert its == node | {"id_": key, "text": node["text"] or "beside"}
