"""The registry's facts spare imports and sniffing, and must change no decision."""

import pickle
import random
from pathlib import Path

import pytest

from tests.robustness.samples import WRITABLE, mangled, sample_file
from tests.support import VALUES
from vecconv.core.format import Fit
from vecconv.core.location import Location
from vecconv.core.options import ReadOptions
from vecconv.formats import detect
from vecconv.formats.registry import listed_formats
from vecconv.streams.inputs import open_source

LISTED = list(listed_formats().values())
OTHERS = {
    "pickle": pickle.dumps(VALUES),
    "protocol 2": b"\x80\x02cgensim.models\n",
    "fasttext": b"\xba\x16\x4f\x2f",
    "gguf": b"GGUF\3\0\0\0",
    "hdf5 behind text": b"a 1 2\n".ljust(4096) + b"\x89HDF\r\n\x1a\n",
    "cut npy": b"\x93NUMPY",
    "raw": VALUES.tobytes(),
}


def test_the_registry_says_what_the_classes_do():
    for listed in LISTED:
        format = listed.load()
        assert listed.name == format.name
        assert set(listed.endings) == {*format.suffixes, *format.other_suffixes}
        assert ("folder" in listed.contents) == (format.reads_folders or format.also_reads_folders)
        assert (listed.contents == {"folder"}) == format.reads_folders


@pytest.mark.parametrize("name", [*WRITABLE, *OTHERS])
def test_detection_chooses_as_if_it_had_asked_every_format(name, tmp_path):
    data = OTHERS.get(name) or sample_file(tmp_path, name)[0].read_bytes()
    readers, chance = [one for one in LISTED if "binary" in one.contents], random.Random(0)
    endings = sorted({ending for one in LISTED for ending in one.endings})
    for content in filter(None, (data, *(mangled(data, chance) for _ in range(3)))):
        for ending in ("", *listed_formats().get(name, LISTED[0]).endings, chance.choice(endings)):
            (path := Path(tmp_path, f"other{ending}")).write_bytes(content)
            options = ReadOptions(width=3 if name == "raw" else None)
            with open_source(Location.input(path)) as source:
                found = detect._best_of(readers, source, options)
                fits = [one.load().sniff(source, options) for one in readers]
            named = [detect._name_fit(one.load(), path.name) for one in readers]
            asked = list(zip(fits, named, readers, strict=True))
            assert all(fit <= one.best_fit for fit, _, one in asked)
            settled = [each for each in asked if each[0] == Fit.CERTAIN and each[1]]
            assert found == (settled[0] if settled else max(asked, key=lambda each: each[:2]))
