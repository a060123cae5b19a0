"""What formats.md and byte-layouts.md show, beyond the commands that `test_pages.py` runs."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import vecconv
from tests.docs.runner import ROOT, Runner, blocks
from tests.docs.sample_tables import IDS, TEXTS, VECTORS
from tests.stores.clients import PostgresClient

PAGE = (ROOT / "docs" / "formats.md").read_text("utf-8")
FILES = re.findall(r"(?:<!-- reads as (\S+) -->\n)?```(?:text|csv|json)\n(.*?)```", PAGE, re.DOTALL)
LAYOUTS = [(language, code) for _, language, code in blocks("docs/byte-layouts.md")]


def test_the_table_of_formats_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "write_format_table.py"))["page"]()
    assert page == PAGE, "run scripts/write_format_table.py"


@pytest.mark.parametrize(("format", "content"), FILES, ids=[format for format, _ in FILES])
def test_an_example_file_is_of_its_format(cli, file, format, content):
    path = file(content, "example")
    assert json.loads(cli("inspect", path, "--json")[1])["format"] == format
    table = vecconv.load(path)
    assert list(table.keys) == ["oak", "elm"]
    assert table.vectors.tolist() == [[0.5, -1.25, 2], [1.5, 0.25, -1]]


def test_each_spelling_of_a_vector_is_read(file):
    rows = re.findall(r"^\| (a list|a list as text|a wrapped list) \|(.*)", PAGE, re.MULTILINE)
    assert len(rows) == 3
    for kind, examples in rows:
        for example in re.findall(r"`(.*?)`", examples):
            cell = example if kind == "a list as text" else json.loads(example)
            path = file(json.dumps({"id": "oak", "embedding": cell}), "in.ndjson")
            assert vecconv.load(path).vectors.tolist() == [[0.5, 2]], example


def test_the_shown_sql_loads_the_copy_file(cli, client_of, file):
    client = client_of(PostgresClient)
    command, sql = re.search(r"(```sh\n[^`]*```\s+)```sql\n(.*?)```", PAGE, re.DOTALL).groups()
    Runner(cli).run(file(command, "section.md"))
    create, copy = sql.splitlines()
    # As psql does with its own command.
    table, name, options = re.fullmatch(r"\\copy (\w+) FROM '(.*)' (.*)", copy).groups()
    with pytest.importorskip("psycopg").connect(client.location) as connection:
        connection.execute(create)
        with connection.cursor().copy(f"COPY {table} FROM STDIN {options}") as stream:
            stream.write(Path(name).read_bytes())
        rows = connection.execute(f"SELECT id, text, embedding::text FROM {table}").fetchall()
    assert [row[:2] for row in rows] == list(zip(IDS, TEXTS, strict=True))
    assert np.array_equal(np.float32([json.loads(row[2]) for row in rows]), VECTORS)


@pytest.mark.parametrize("method", ["linear", "mlp"])
def test_the_formula_of_a_map_gives_what_vecconv_does(cli, method):
    load_file = pytest.importorskip("safetensors.numpy").load_file
    path = ROOT / "tests" / "compatibility" / "frozen" / "maps" / f"map1-{method}.safetensors"
    exec(dict(LAYOUTS)["python"], defined := {})
    rows = np.random.default_rng(0).standard_normal((4, len(load_file(path)["centre"])), "f4")
    np.save("in.npy", rows)
    assert cli("convert", "in.npy", "out.npy", "--map", path)[0] == 0
    np.testing.assert_allclose(defined["apply_map"](path, rows), np.load("out.npy"), atol=1e-5)
