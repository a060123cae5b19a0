"""The records that the release left in an output folder still spare their shards."""

import hashlib
import json

import vecconv
from tests.support import KEYS, VALUES

OPTIONS = """[
    {"encoding": "utf-8", "encoding_errors": "strict", "key": null, "vector": null, "keep": null,
     "member": null, "keys_file": null, "ignore_count": false, "on_bad_row": "error",
     "has_header": null, "dtype": "float16", "limit": null, "threads": null},
    {"duplicates": "keep", "select": null, "fallback": null, "missing": "error", "seed": 0,
     "missing_out": null, "map": null, "dim": null, "normalize": true, "decimals": null},
    {"overwrite": false, "append": false, "verify": false, "shard_rows": null, "suffix": null,
     "meta": null, "header": null, "on_bad_key": "error", "keys_out": null, "drop_keys": false,
     "key_name": null, "vector_name": null, "spreadsheet_safe": false}
]"""
REPORT = """{"target": "out/a.npy", "target_format": "npy", "rows": 3, "dim": 3, "dtype": "float16",
    "size": 146, "keys_file": "out/a.npy.keys.txt", "warnings": [], "advice": null,
    "source_format": "word2vec", "seconds": 0.004, "verified": false, "appended": null,
    "largest_error": 2.3e-08, "coverage": null, "shards": [], "resumed": 0}"""


def version(path):
    return [path.stat().st_size, str(path.stat().st_mtime_ns)]


def test_a_released_record_is_honoured(tmp_path):
    source, output = tmp_path / "a.vec", tmp_path / "out/a.npy"
    (tmp_path / "out/.vecconv").mkdir(parents=True)
    vecconv.save(source, VALUES, KEYS)
    vecconv.save(output, VALUES, KEYS, dtype="float16", normalize=True)
    facts = [str(source), [version(source), None], None, [None, "npy"], *json.loads(OPTIONS)]
    record = {
        "origin": hashlib.sha256(json.dumps(facts).encode()).hexdigest(),
        "output": [version(output), version(tmp_path / "out/a.npy.keys.txt")],
        "report": json.loads(REPORT),
    }
    (tmp_path / "out/.vecconv/a.npy.json").write_text(json.dumps(record))
    options = {"target_format": "npy", "dtype": "float16", "normalize": True, "resume": True}
    report = vecconv.convert(source, f"{tmp_path}/out/", **options)
    assert (report.resumed, report.rows) == (1, 3)
