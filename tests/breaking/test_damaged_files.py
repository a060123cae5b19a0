"""Whatever the bytes: a table or a VecconvError, with no hang and no large allocation."""

import random
import re
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.breaking.samples import EFFORT, WRITABLE, mangled, sample_file
from tests.support import any_warnings

GUARANTEES = (Path(__file__).parents[2] / "docs/guarantees.md").read_text("utf-8")


def documented(what):
    return re.findall(r"`([\w-]+)`", re.search(rf"^\| {what}.*", GUARANTEES, re.M)[0])


@pytest.mark.parametrize("name", WRITABLE)
def test_a_cut_at_any_byte_is_seen_except_where_the_docs_say(tmp_path, name):
    path, vectors = sample_file(tmp_path, name, with_keys=False)
    whole, rows_lost, digits_lost = path.read_bytes(), False, False
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with any_warnings(), suppress(vecconv.VecconvError):
            found = vecconv.load(path, format=name).vectors
            if len(found) > 1:  # a lone row that is cut passes for a narrower one
                assert np.array_equal(found.ravel()[:-1], vectors[: len(found)].ravel()[:-1]), size
                rows_lost |= len(found) < len(vectors)
                digits_lost |= bool(found[-1, -1] != vectors[len(found) - 1, -1])
    assert rows_lost == (name in documented("between rows"))
    assert digits_lost == (name in documented("in the last value"))


@pytest.mark.parametrize("name", WRITABLE)
@pytest.mark.timeout(120 * EFFORT)
def test_mangled_files(tmp_path, name):
    path, _ = sample_file(tmp_path, name, rows=6, dim=9, with_keys=False)
    vecconv.load(path)
    whole, chance, refused = path.read_bytes(), random.Random(name), 0
    tracemalloc.start()
    try:
        for _ in range(40 * EFFORT):
            path.write_bytes(mangled(whole, chance))
            options = {"format": chance.choice((None, name, name))}
            options |= chance.choice(({}, {}, {"on_bad_row": "skip", "ignore_count": True}))
            try:
                with any_warnings():
                    table = chance.choice((vecconv.load, vecconv.load, vecconv.open))(
                        path, **options
                    )
                    assert len(np.asarray(table.vectors)) == len(list(table.keys or table.vectors))
            except vecconv.VecconvError:
                refused += 1
            assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    assert refused
