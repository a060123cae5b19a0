"""In Python, messages and help speak of keyword arguments."""

import ast
import inspect
import pydoc
import re
from pathlib import Path

import pytest

import vecconv
from tests.support import KEYS, VALUES, WORD2VEC, refusal, warns
from vecconv.core import wording
from vecconv.formats.registry import all_formats
from vecconv.stores.registry import all_stores

pytestmark = pytest.mark.usefixtures("python_wording")
FUNCTIONS = [name for name in vecconv.__all__ if name.islower()]


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("it exists; pass --force to replace it", "it exists; pass overwrite=True to replace it"),
        ("pass --dtype float64, or --dim 3.", "pass dtype='float64', or dim=3."),
        ("--no-has-header reads it (--key '')", "has_header=False reads it (key='')"),
        ("--key and --vector must differ", "key= and vector= must differ"),
        ("try --keep '*,a b' or --from glove", "try keep='*,a b' or format='glove'"),
        ("as --meta model=NAME", "as meta={'model': 'NAME'}"),
        ("--append --duplicates first adds", "append=True, duplicates='first' adds"),
        ("--metric cosine, dot or l2, or none", "metric='cosine', 'dot' or 'l2', or none"),
        ("(b'a --force ') see --from, or 'x'", "(b'a --force ') see format=, or 'x'"),
        ("to copy it: vecconv convert OLD NEW --to chroma", None),
        (
            "the table's key '--force x' needs --width N",
            "the table's key '--force x' needs width=N",
        ),
        ("'vecconv inspect --check' shows it", None),
        ("a--force.vec, --force.vec and pg_dump's --inserts", None),
        ("pipx install --force 'vecconv[hdf5] @ x'", None),
    ],
)
def test_flags_become_keywords(message, worded):
    assert wording.in_keywords(message) == (worded or message)


def test_each_word_after_a_flag_is_known_as_prose_or_as_a_value():
    flags = wording.flags_of(wording.all_groups())
    names = {*all_formats(), *all_stores(), "none", "ids", "dv", "replace", "hamming"}
    unknown = set()
    for path in Path(vecconv.__file__).parent.rglob("*.py"):
        if path.parent.name in ("cli", "bench"):
            continue
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            text = node.value if isinstance(node, ast.Constant) else None
            for flag, word in re.findall(r"(--[a-z-]+) ([a-z]+)(?![\w=-]|:\w)", str(text)):
                spec, setting = flags.get(flag, (None, flag not in wording.USUAL or None))
                values = names | set(spec.metadata["choices"] if spec else ())
                if setting is None and word not in wording.PROSE | values:
                    unknown.add(f"{path.name}: {flag} {word}")
    assert not unknown, "add the word to PROSE, if it is no value"


def test_the_advice_of_an_error_works(file, cli):
    source, old = file(WORD2VEC), file("old", "out.bin")
    message = refusal(vecconv.convert, source, old)
    assert "overwrite=True" in message
    with pytest.raises(vecconv.VecconvError) as caught:
        vecconv.convert(source, old)
    assert "overwrite=True" in repr(caught.value)
    assert "--force" in cli("convert", source, old)[2]
    assert "--force" in cli("convert", source, old, "--verify")[2]
    assert vecconv.convert(source, old, overwrite=True).rows == 3


def test_from_and_to_go_by_the_function(file):
    assert "target_format=" in refusal(vecconv.convert, file(WORD2VEC), "out.what")
    assert " format=" in refusal(vecconv.save, "out.what", VALUES, KEYS)


def test_lazy_reading_methods_and_warnings_are_worded_too(file):
    damaged = file(WORD2VEC.replace("0.25", "x"))
    assert "on_bad_row='skip'" in refusal(list, vecconv.batches(damaged))
    vecconv.save("a.npy", VALUES)
    assert refusal(vecconv.load("a.npy").similar, VALUES[0], top=0).startswith("top= must be")
    with warns("has_header=True does not apply"):
        vecconv.load("a.npy", has_header=True)


@pytest.mark.parametrize(
    ("wrong", "meant"),
    [
        ("force", "overwrite=True"),
        ("--force", "overwrite=True"),
        ("overwite", "overwrite="),
        ("to", "target_format="),
        ("from_", "source_format="),
        ("no_keep_names", "keep_names=False"),
        ("ignore-count", "ignore_count=True"),
        ("normalise", "normalize="),
    ],
)
def test_did_you_mean(wrong, meant):
    message = refusal(vecconv.convert, "in.vec", "out.bin", **{wrong: True})
    assert message == f"convert() has no argument {wrong!r}; did you mean {meant}?"


def test_an_argument_of_another_function_or_library(file):
    assert refusal(vecconv.load, "in.vec", verify=True).endswith("help() lists those that it has")
    assert refusal(vecconv.load(file(WORD2VEC)).similar, "oak", topn=1).endswith("mean top=?")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_tells_each_argument(name):
    function = getattr(vecconv, name)
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    arguments = inspect.signature(function).parameters
    assert "key" in arguments
    assert [one for one in arguments if not re.search(rf"^ +(\w+, )?{one}[:,]", text, re.M)] == []
    assert re.findall(r"--\w+", text) == []


def test_save_has_the_arguments_that_its_errors_name():
    message = refusal(vecconv.save, "out.vecl", VALUES, duplicates="first")
    assert message == "the matrix has no keys, which duplicates= needs; see keys="
    rows = VALUES.copy()
    rows[0, 0] = float("nan")
    assert "on_bad_row='skip'" in refusal(vecconv.save, "out.sqlite", rows, metric="l2")
    assert vecconv.save("out.sqlite", rows, metric="l2", on_bad_row="skip").rows == 2
