"""The kernel's runs of records and of CSV give what the full rules give, on any file."""

import json
import random

import pytest

import vecconv
from tests.robustness.samples import EFFORT
from tests.support import our_warnings
from vecconv.formats.delimited import reading as delimited_reading
from vecconv.formats.delimited.cell_values import typed_value, typed_values
from vecconv.formats.delimited.runs import DelimitedRunReader
from vecconv.formats.delimited.syntax import Cells
from vecconv.formats.records import sample
from vecconv.formats.records.runs import RunReader
from vecconv.kernels import active

pytestmark = pytest.mark.timeout(120 * EFFORT)

ODD_VALUES = ["nan", "NaN", "-Infinity", "inf", "1e99", "", "null", '"1"', "[1]", "1 2", "+.5", "x"]
ODD_JSON = [
    *("null", "NaN", "1e999", "-0", "7", "7.0", '"7"', "true", "[]", "{}", "[1, 2,]", "[0]"),
    *("12345678901234567890123", "0.12345678901234567890123", '"\\ud800"', '"a\\\\"', '"\t"'),
    *('{"$oid": "5f"}', '{"$numberLong": "5"}', '{"v": [1, 2, 3]}', '"]},\\n{"', '"\udcff"', "}"),
]
NAMES = ["id", "embedding", "embeddin\\u0067", "values", "indices", "meta", "late", "é"]
ODD_CELLS = [
    *("", '""', '"', 'a"b', '"a"b', '"a', 'a"', '"a""b"', '"a\nb"', '"a,b;c\td"', "\0", "a\rb"),
    *("7", '"7"', "007", "1.5", "true", "2020-01-02", "Total", "\udcff", " ", "[1,2]", '"[1]]"'),
    *('"[1e-05]"', '"[0.00001]"', '"[1e16]"', '"[1e+16]"', '"[NaN]"', '"[1, 2]"', '"[-0]"'),
    *('"{""a"":1,""a"":2}"', '"[12345678901234567890123]"', '"[""\x7f\\u001f\\/""]"'),
]


def values(chance, odd):
    numbers = [repr(round(chance.gauss(0, 1), 4)) for _ in range(3)]
    if odd():
        numbers[chance.randrange(3)] = chance.choice(ODD_VALUES)
    return numbers[: 2 if odd() else 3]


def damaged(text, chance, odd):
    at = chance.randrange(len(text) + 1)
    stray = chance.choice(["", "\n", "\r", " ", *'"\\,[]{}'])
    return text[:at] + stray + text[at + chance.randrange(2) :] if odd() else text


def records_file(chance, rate):
    shape = chance.choice(['"embedding": [%s]', '"values":[%s]', '"doc": {"n": 1, "vec": [ %s ]}'])
    key, lines = chance.choice(['"k%d"', '"k%d"', "%d", '{"$oid": "a%d"}']), []
    for row in range(chance.randrange(8, 60)):
        odd = lambda row=row: row > 3 and chance.random() < rate  # noqa: E731
        meta = json.dumps({"page": row, "box": [1, 2.5], "embedding": ["]", '"']})
        fields = [
            f'"id": {chance.choice(ODD_JSON) if odd() else key % row}',
            shape % ", ".join(values(chance, odd)),
            f'"meta": {chance.choice(ODD_JSON) if odd() else meta}',
        ]
        if odd():
            fields.append(f'"{chance.choice(NAMES)}": {chance.choice([*ODD_JSON, "[4,5,6]"])}')
        if odd():
            chance.shuffle(fields)
            del fields[: chance.randrange(2)]
        lines.append("" if odd() else damaged("{" + ", ".join(fields) + "}", chance, odd))
    framing = chance.choice(["\n", "\n", "\r\n", "array", "pretty"])
    if framing == "array":
        return "in.json", "[" + ",\n ".join(filter(None, lines)) + "]"
    if framing == "pretty":
        return "in.json", "".join(lines).replace('{"', '{\n  "')
    return "in.jsonl", framing.join(lines)


def delimited_file(chance, rate):
    separator, shape = chance.choice(",,;\t"), chance.choice(["[,]", "{,}", "[ ]", "", "", "0"])
    names = ["embedding"] if len(shape) > 1 else [f"{'d' * (not shape)}{n}" for n in range(3)]
    before, after = chance.choice([["id"], ["id", "text"], ["", "id"], []]), ["meta", "n"]
    after, key = after[: chance.randrange(3)], chance.choice(["k%d", '"k%d"', "%d"])
    lines = [separator.join(before + names + after)]
    odd_cells, text = chance.choice([(ODD_CELLS, '"a ""b"",\nc"')] * 3 + [(['"a', 'a"'], "a")])
    for row in range(chance.randrange(8, 60)):
        odd = lambda row=row: row > 3 and chance.random() < rate  # noqa: E731
        usual = {"id": key % row, "text": text, "meta": '"{""a"":[1,0.5]}"'}
        usual = {"id": f"k{row}", "text": text, "meta": text} if text == "a" else usual
        cells = [
            chance.choice(odd_cells) if odd() else usual.get(name, str(row))
            for name in before + after
        ]
        numbers = values(chance, odd)
        if len(shape) > 1:
            quote = '"' * (shape[1] == separator or text != "a")
            numbers = [f"{quote}{shape[0]}{shape[1].join(numbers)}{shape[2]}{quote}"]
        cells[len(before) : len(before)] = numbers
        line = damaged(separator.join(cells), chance, odd)
        lines.append(chance.choice([lines[0], "", separator * 3]) if odd() else line)
    return "in.tsv" if separator == "\t" else "in.csv", chance.choice(["\n", "\r\n"]).join(lines)


def outcome(path, **options):
    with our_warnings() as caught:
        try:
            table = vecconv.load(path, **options)
        except vecconv.VecconvError as error:
            return str(error)
    # The repr tells 1 from 1.0 and True, and finds NaN equal to itself.
    said = sorted(str(warning.message) for warning in caught)
    return table.keys, table.vectors.tobytes(), repr(table.columns), said


def cases(make, count):
    chance = random.Random(make.__name__)
    for _ in range(count):
        name, text = make(chance, chance.choice([0, 0.003, 0.02, 0.1]))
        options = {
            "on_bad_row": chance.choice(["skip", "skip", "error"]),
            "dtype": chance.choice([None, None, "float64"]),
            "limit": chance.choice([None, None, None, 20]),
        }
        yield name, text.encode(errors="surrogateescape"), options, chance.choice([99, 999, 9999])


@pytest.mark.parametrize(
    ("make", "reader"), [(records_file, RunReader), (delimited_file, DelimitedRunReader)]
)
def test_runs_change_nothing(make, reader, file, chunk_bytes, monkeypatch):
    # So that odd rows come after those that settle the layout.
    monkeypatch.setattr(sample, "SAMPLED_ROWS", 4)
    monkeypatch.setattr(delimited_reading, "_TYPING_ROWS", 4)
    read, taken = reader.read, []

    def counted(*arguments):
        taken.append(run := read(*arguments))
        return run

    for name, text, options, size in cases(make, 300 * EFFORT):
        path = file(text, name)
        chunk_bytes(size)
        with monkeypatch.context() as patch:
            patch.setattr(reader, "read", counted)
            found = outcome(path, **options)
            patch.setattr(reader, "read", lambda *_: (0, 0, True))
            patch.setattr(active.kernel, "cut_cells", lambda *_: (0, 0, 0))
            assert found == outcome(path, **options), text
    assert sum(rows for rows, _, is_taken in taken if is_taken) > 3000
    assert any(not is_taken for _, _, is_taken in taken)


@pytest.mark.parametrize("cell", [cell for cell in ODD_CELLS if cell[:2] in ('"[', '"{')])
def test_a_nested_cell_is_typed_alike_in_any_company(cell):
    text = cell[1:-1].replace('""', '"')
    for texts in (["[1]", text], [text, "{}"], ["[1]", text, "2"]):
        alone = [typed_value((each, True), ".", True) for each in texts]
        assert repr(typed_values(Cells(texts, [True] * len(texts)), ".", True)) == repr(alone)
