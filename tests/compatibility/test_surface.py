"""A program written against the release keeps working: names may be added, and none may change."""

import json
from ast import literal_eval
from importlib.util import find_spec
from pathlib import Path

import pytest

import vecconv
from tests.compatibility.surface import surface
from tests.support import KEYS, VALUES, assert_table

RELEASED = json.loads(Path(__file__).with_name("surface.json").read_text())
# Still cosine, but for tables marked as packed bits, which the release never wrote.
RELEASED["signatures"]["table.similar"]["metric"][1] = "None"
RELEASED["flags"]["similar"]["--metric"][1] = "None"


@pytest.fixture(scope="module")
def today():
    return surface()


def by_position(parameters):
    return [name for name, (kind, _) in parameters.items() if kind != "KEYWORD_ONLY"]


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_signatures(today, name):
    old, new = RELEASED["signatures"][name], today["signatures"][name]
    # A required parameter may gain a default: every call that worked still does.
    kept = {p: [new[p][0], "required" if old[p][1] == "required" else new[p][1]] for p in old}
    assert kept == old
    assert by_position(new)[: len(by_position(old))] == by_position(old)
    assert [p for p, (_, default) in new.items() if default == "required" and p not in old] == []


@pytest.mark.parametrize("part", ["members", "json", "formats"])
def test_attributes_json_fields_and_formats(today, part):
    lost = {name: set(old) - set(today[part][name]) for name, old in RELEASED[part].items()}
    if part == "json" and not find_spec("gensim"):  # `bench` lists only what is installed
        lost["bench"].discard("machine.libraries.gensim")
    assert {name: names for name, names in lost.items() if names} == {}


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_flags_and_their_defaults(today, command):
    old = RELEASED["flags"][command]
    assert {flag: today["flags"][command].get(flag) for flag in old} == old


def test_every_flag_of_convert_is_a_keyword_argument(tmp_path):
    defaults = {name: literal_eval(value) for name, value in RELEASED["flags"]["convert"].values()}
    vecconv.save(tmp_path / "in.vec", VALUES, KEYS)
    vecconv.convert(tmp_path / "in.vec", tmp_path / "out.vec", **defaults)
    assert_table(vecconv.load(tmp_path / "out.vec"))
