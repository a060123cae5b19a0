import pytest

import vecconv
from tests.support import random_table
from vecconv.core.location import Location
from vecconv.formats.vecl.layout import KEY_TEXT, SCALES, read_layout
from vecconv.streams.inputs import open_source

KEYS, VALUES = random_table(80_000, 8)


@pytest.mark.parametrize("part", ["values", SCALES, KEY_TEXT])
def test_get_verifies_the_blocks_that_it_prints_and_no_others(tmp_path, cli, part):
    vecconv.save(path := tmp_path / "a.vecl", VALUES, KEYS, dtype="int8")
    first, row = cli("get", path, "--row", 0), 40_000
    with open_source(Location.input(path)) as source:
        layout = read_layout(source)
    if part == "values":
        at = layout.data + 8 * row
    elif part == SCALES:
        at = layout.sections[part].offset + 4 * row
    else:
        at = layout.sections[part].offset + sum(len(key.encode()) + 1 for key in KEYS[:row])
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)
    status, out, error = cli("get", path, "--row", 0, "--row", row)
    assert (status, out, "the checksum fails" in error) == (1, "", True)
    assert cli("get", path, "--row", 0) == first
    assert first[0] == 0
