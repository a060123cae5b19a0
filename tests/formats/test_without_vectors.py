"""Tables that need not have vectors."""

import pytest

from tests.roles.test_containers import WRITERS
from tests.roles.test_nested import WRITERS as ARRAY_WRITERS
from vecconv.core.context import Context
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import PlainReadOptions
from vecconv.reading.one_file import read_source
from vecconv.streams.inputs import open_source

TABLE = {"word": ["oak", "elm"], "year": [1990, None], "box": [[0.5, 1.5], [2.5, 3.5]]}
CSV = 'word,year,box\noak,1990,"[0.5,1.5]"\nelm,,"[2.5,3.5]"\n'
RECORDS = '{"word":"oak","year":1990,"box":[0.5,1.5]}', '{"word":"elm","box":[2.5,3.5]}'


def columns(path, **options):
    found = {}
    with Context(Notes("t", quiet=True)) as context:
        source = context.enter(open_source(Location.input(path), context.notes))
        reading = context.enter(read_source(source, None, PlainReadOptions(**options), context))[1]
        assert (reading.schema.dim, reading.schema.has_keys) == (0, False)
        for batch in reading.batches:
            assert batch.vectors.shape[1] == 0
            for name, cells in batch.columns.items():
                assert len(cells) == len(batch)
                found.setdefault(name, []).extend(cells)
    return found


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Trees of the north\n\n" + CSV,
        "Trees,,\n" + CSV + ",,\n",
        "sep=;\nword;year;box\noak;1990;[0.5,1.5]\nelm;;[2.5,3.5]",
        "word\tyear\tbox\noak\t1990\t[0.5,1.5]\nelm\t\t[2.5,3.5]\n",
        ',word,year,box,\n0,oak,1990,"[0.5,1.5]",\n1,elm,,"[2.5,3.5]",\n',
        "\n".join(RECORDS),
        "".join(RECORDS),
        "[" + ",\n".join(RECORDS) + "]",
    ],
)
def test_every_field_is_a_column(file, text):
    assert columns(file(text, "in")) == TABLE


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("id\n007\n8\n", {"id": ["007", "8"]}),
        ("id,d0\n1,0.5\n", {"id": [1], "d0": [0.5]}),
        ("id,2020,2021\na,1,2\n", {"id": ["a"], "2020": [1], "2021": [2]}),
        ('id,text\na,"x,1\ny,2\nz,3"\n', {"id": ["a"], "text": ["x,1\ny,2\nz,3"]}),
        ('{"id": null, "tags": {"a": [1]}}', {"id": [None], "tags": [{"a": [1]}]}),
    ],
)
def test_no_name_or_cell_has_a_role(file, text, wanted):
    assert columns(file(text, "in.json" if text[0] == "{" else "in.csv")) == wanted


def test_many_chunks_with_a_bad_row(file, chunk_bytes):
    chunk_bytes(99)
    rows = [f"k{n},{n}\n" for n in range(300)]
    path = file("".join(["id,n\n", *rows[:250], "a,b,c\n", *rows[250:]]), "in.csv")
    assert columns(path, on_bad_row="skip")["n"] == list(range(300))


@pytest.mark.parametrize("name", ["columns.pkl", "records.pkl", "frame.pkl", "table.parquet"])
def test_typed_containers(tmp_path, name):
    table = {"word": TABLE["word"], "box": TABLE["box"]}
    WRITERS[name](tmp_path / name, table)
    assert columns(tmp_path / name) == table


@pytest.mark.parametrize("name", ["t.npz", "t.h5"])
def test_arrays_of_one_length_are_columns(tmp_path, name):
    table = {"word": ["oak", "elm"], "year": [1990, 2001]}
    ARRAY_WRITERS[name](tmp_path / name, table)
    assert columns(tmp_path / name) == table
