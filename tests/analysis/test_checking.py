import json

import vecconv
from tests.support import WORD2VEC, random_table


def test_every_kind_of_oddity_is_counted(file, cli, chunk_bytes):
    chunk_bytes(17)
    text = "a\t3 4\nb c\t0 0\na\tnan 1\nd\u200b\t3 4\ne\t1e-30 0\nf\t0 3e30\n"
    status, out, _ = cli("inspect", file(text), "--check", "--json")
    health = json.loads(out)["check"]
    wanted = {"duplicate_keys": 1, "odd_keys": 2, "nonfinite_rows": 1, "zero_rows": 1}
    assert (status, {name: health[name] for name in wanted}) == (0, wanted)
    assert (health["repeated_rows"], health["normalized"]) == (1, False)
    assert [bin["rows"] for bin in health["norms"]] == [3, 0, 0, 0, 0, 0, 0, 1]
    shown = cli("inspect", file(text), "--check")[1]
    assert "row 4, the same as row 1" in shown
    assert "row 2, key 'b c'" in shown


def test_normalised_rows_are_seen_through_rounding(tmp_path):
    keys, vectors = random_table(500, 64)
    vectors[3] = 0
    for dtype in ("float32", "bfloat16", "int8"):
        vecconv.save(path := tmp_path / f"{dtype}.vecl", vectors, keys, normalize=True, dtype=dtype)
        health = vecconv.inspect(path, check=True).check
        assert (health.normalized, sum(bin.rows for bin in health.norms)) == (True, 499)


def test_damage_is_exit_1_even_when_skipped(file, cli):
    path = file(WORD2VEC.replace("0.5", "x", 1))
    assert cli("inspect", path, "--check")[0] == 1
    status, out, _ = cli("inspect", path, "--check", "--on-bad-row", "skip", "--json")
    assert (status, json.loads(out)["check"]["damaged_rows"]) == (1, 1)
