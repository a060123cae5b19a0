import csv
import io

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import vecconv
from tests.support import (
    KEYS,
    ROWS,
    VALUES,
    any_warnings,
    assert_table,
    random_table,
    refusal,
    remarks,
    warns,
)
from vecconv.formats.delimited.rows import RowReader

BODY = ROWS.replace(" ", ",")
CLEAN = "word,d0,d1,d2\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(template, header):
    rows = enumerate(line.split(",") for line in BODY.splitlines())
    return header + "\n" + "".join(template.format(*row, n=n) + "\n" for n, row in rows)


def columns(path, **options):
    found = {}
    for batch in vecconv.batches(path, **options):
        for name, values in batch.columns.items():
            found.setdefault(name, []).extend(values)
    return found


AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "no header": BODY,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "TABs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "decimal commas and TABs": EUROPEAN.replace(";", "\t"),
    "decimal commas in quotes": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "sep line": "sep=;\r\n" + EUROPEAN,
    "title and empty rows": "Trees 2024,,,\n,,,\n" + CLEAN.replace("\n", '\n,,,\n\n"",""\n'),
    "comment": "# made by me, today\n" + CLEAN,
    "capitals": CLEAN.replace("word,d0,d1,d2", " WORD ,D0,D1, D2"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a separator ends each line": CLEAN.replace("\n", ",\n"),
    "a separator ends each row": lines("{},{},{},{},", "word,d0,d1,d2"),
    "an empty first column": lines(",{},{},{},{}", ",word,d0,d1,d2"),
    "all in quotes": lines('"{}","{}","{}","{}"', '"word","d0","d1","d2"'),
    "key last": lines("{1},{2},{3},{0}", "d0,d1,d2,name"),
    "key among the values": lines("{1},{0},{2},{3}", "e_1,name,e_2,e_3"),
    "named values": "name,x,y,z\n" + BODY,
    "keys as the pandas index": ",0,1,2\n" + BODY,
    "pandas row numbers": lines("{n},{},{},{},{}", ",title,0,1,2"),
    "values out of order": lines("{0},{3},{1},{2}", "id,e2,e0,e1"),
    "R": '"V1","V2","V3"\n' + BODY,
    "list": lines('{},"[{}, {}, {}]"', "id,embedding"),
    "list with no header": lines('{},"[{}, {}, {}]"', ""),
    "list by semicolons": lines("{};[{}, {}, {}]", "id;embedding"),
    "list by TABs": lines("{}\t[{}, {}, {}]", "id\tembedding"),
    "list first": lines('"[{1},{2},{3}]",{0}', "features,title"),
    "tuple": lines('{},"({}, {}, {})"', "id,v"),
    "braces": lines('{},"{{{},{},{}}}"', "id,v"),
    "no brackets": lines("{},{} {} {}", "id,v"),
    "NumPy": lines('{},"[ {}  {}\n {} ]"', "id,embedding"),
    "NumPy, one row of a matrix": lines("{},[[{} {} {}]]", "id,embedding"),
    "NumPy's repr": lines('{},"array([{}, {},\n   {}], dtype=float32)"', "id,embedding"),
    "NumPy's scalars": lines('{},"[np.float32({}), np.float32({}), np.float64({})]"', "id,v"),
    "a tensor": lines("{},\"tensor([{}, {}, {}], device='cuda:0')\"", "id,v"),
}


@pytest.mark.parametrize("how", AS_PEOPLE_SAVE_IT)
@pytest.mark.parametrize("size", [3, 4096])
def test_reads_like_the_clean_file(file, kernel, chunk_bytes, how, size):
    chunk_bytes(size)
    path = file(AS_PEOPLE_SAVE_IT[how], "in.csv")
    assert_table(vecconv.load(path))
    assert columns(path) == {}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Source:,my lab\n" + lines('{},"[{},{},{}]"', "id,embedding"), "title: 1 .line 1"),
        ("Exported,2024,,\n" + CLEAN, "title: 1 .line 1"),
        ("name,0,1,2\n" + BODY, "line 1: 0, 1, 2... was read as the header"),
        (lines("{},{},{},{},n/a", "id,x,y,z,w"), "'w' is not numbers"),
    ],
)
def test_judgements_are_reported(file, text, warning):
    with warns(warning):
        assert_table(vecconv.load(file(text, "in.csv")))


def test_more_judgements_are_reported(file):
    with remarks("'1,250' was read as a decimal"):
        assert vecconv.load(file("id;d0\na;1,250\n")).vectors.tolist() == [[1.25]]
    with warns("read as keys"):
        assert vecconv.load(file("7,0.5,1\n8,1.5,2\n", "in.csv")).keys == ["7", "8"]
    path = file("id,400,450,500\n" + BODY, "in.csv")
    with warns("line 1 was read as a row"):
        assert len(vecconv.load(path)) == 4
    assert_table(vecconv.load(path, has_header=True, vector="400..500"))
    with warns("'Total', may be a sum"):
        assert len(vecconv.load(file(CLEAN + "Total,-0.5,2,9\n"))) == 4


LIST = lines('{},"[{}, {}, {}]"', "id,embedding")
REFUSALS = [
    (CLEAN.replace(",0.25", ""), "line 3: expected 4 cells, found 3"),
    (CLEAN.replace("élm", "a,b"), "line 3: expected 4 cells, found 5; a cell that holds ','"),
    (CLEAN.replace("0.25", ""), "line 3: expected a number in the column 'd1', found nothing"),
    (CLEAN.replace("0.5,-1.25,2.0", "NA,NA,NA"), "line 2: expected a number in the column 'd0'"),
    (CLEAN.replace("0.25", "1e309"), "line 3: value 2, '1e309', is too large for float64"),
    (EUROPEAN.replace("0,25", "1.025"), "line 3: expected a number with the decimal mark ','"),
    (CLEAN.replace("élm", '"élm'), "line 3: the quote that opens '\"élm' does not close"),
    (CLEAN.replace("oak", '"a\n\nb"').replace("3.0", "x"), "line 6: expected a number"),
    ("id\td0\td1\na\t1\t2\nb\t\t3 4\n", "line 3: expected a number in the column 'd0'"),
    ("id\td0\td1\na\t1\t2\nb\t3\t\t4\n", "line 3: expected 3 cells, found 4"),
    (CLEAN.replace("d2", "d1"), "line 1: more than one column is named 'd1'"),
    (CLEAN.replace(",d2", ""), "line 2: expected 3 cells, found 4"),
    (CLEAN + CLEAN.replace("d1,d2", "d2,d1"), "line 5: expected a number"),
    (CLEAN.encode("gbk"), "--encoding"),
    (LIST.replace(", 0.25", ""), "line 3: expected 3 values, found 2"),
    (LIST.replace("0.25", "None"), "line 3: expected a number as value 2 of 3, found 'None'"),
    (LIST.replace("-0.75]", "-0.7"), "which is not one whole list"),
    (LIST.replace("-0.75]", "-0.75], [1, 2, 3]"), "which is not one whole list"),
    (LIST + "ash,\n", "line 5: expected 3 values in 'embedding', found nothing"),
    ("id,v\na,[1. 2. ... 3. 4.]\n", "line 2: found '...' among the values"),
    ('id,v\na,"array([1., ..., 4.], shape=(1536,), dtype=float32)"\n', "printed shortened"),
    ("id,e0,e2\nx,0.5,1.5\n", "lack the number 1"),
    ('id,a,b\nx,"[1, 2]","[3, 4]"\n', "could hold the vectors: 'a', 'b'; choose with --vector"),
    ("id,a1,a2,b1,b2\nx,1,2,3,4\n", "could hold the vectors: 'a*', 'b*'"),
    ("id,x,y,z1,z2\na,0.5,1.5,2.5,3.5\n", "'x' could be a value as well as 'z1'"),
    ("node,x,y\n1,0.5,1.5\n2,2.5,3.5\n", "'node' holds only integers"),
    ("a,0,1\nb,2,3\n", "line 1: 0, 1, 2... could be the names of columns or a row"),
    ("id,label\na,b\n", "found no field that holds vectors"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS)
@pytest.mark.parametrize("size", [1, 4096])
def test_refusals(file, kernel, chunk_bytes, size, text, message):
    chunk_bytes(size)
    said = refusal(vecconv.load, file(text, "in.csv"))
    assert said.startswith("in.csv: ")
    assert message in said


def test_options_settle_the_choice(file):
    path = file(lines('{0},{n},{1},{2},{3},9,8,"[7, 6]"', "a,n,x,y,z,p_0,p_1,q"), "in.csv")
    assert_table(vecconv.load(path, vector="x..z"))
    assert_table(vecconv.load(path, vector="Z,x", key="n"), ["0", "1", "2"], VALUES[:, [2, 0]])
    assert vecconv.load(path, vector="p").vectors.tolist() == [[9, 8]] * 3
    assert_table(vecconv.load(path, vector="q", key=""), None, np.float32([[7, 6]] * 3))
    assert columns(path, vector="q", keep="n,x") == {"n": [0, 1, 2], "x": [0.5, 1.5, -2.5]}
    assert vecconv.load(file("a,0,1\nb,2,3\n", "in.csv"), has_header=False).keys == ["a", "b"]


def test_integers_are_keys_by_name_or_place_but_padded_ones_are_text(file):
    assert vecconv.load(file("d0,d1,sku\n1,2,7\n3,4,12\n")).keys is None
    assert vecconv.load(file("label,d0,d1\n7,1,2\n7,3,4\n")).keys is None
    assert vecconv.load(file("sku,d0,d1\n7,1,2\n12,3,4\n")).keys == ["7", "12"]
    assert vecconv.load(file("d0,d1,sku\n1,2,007\n3,4,12\n")).keys == ["007", "12"]


def test_lists_longer_than_the_first_sample(file):
    keys, vectors = random_table(5, 9000)
    with np.printoptions(threshold=10**6, precision=9):
        rows = [f'{key},"{row}"\n' for key, row in zip(keys, vectors, strict=True)]
    assert_table(vecconv.load(file("name,v\n" + "".join(rows))), keys, vectors)


def test_an_unnamed_index(file):
    assert vecconv.load(file(",0,1\n7,0.5,1.5\n3,2.5,3.5\n")).keys == ["7", "3"]
    assert columns(file(",id,0,1\n7,a,0.5,1.5\n3,b,2.5,3.5\n")) == {"column 1": [7, 3]}
    rows = "".join(f"{number},k{number},0.5,1.5\n" for number in [*range(1100), 9999])
    path = file(",id,0,1\n" + rows)
    assert "--keep '*,column 1' carries it" in refusal(vecconv.load, path)
    assert vecconv.load(path, keep="*,column 1").columns["column 1"][-1] == 9999


@pytest.mark.parametrize("key", ["NA", "null", "nan", "007", "1e5", " a ", "#", "", 'a"b'])
@pytest.mark.parametrize("separator", [",", "\t"])
def test_keys_are_literal(file, kernel, key, separator):
    text = CLEAN.replace("oak", key).replace(",", separator)
    assert_table(vecconv.load(file(text)), [key, *KEYS[1:]])


@pytest.mark.parametrize("key", ['"', '"so" to speak'])
def test_tsv_may_have_no_quoting(file, chunk_bytes, key):
    chunk_bytes(4)
    text = CLEAN.replace(",", "\t").replace("oak", key)
    assert_table(vecconv.load(file(text)), [key, *KEYS[1:]])


@pytest.mark.parametrize("row", ["a,7.038531e-26,1", 'a,"7.038531e-26",1'])
def test_values_are_rounded_once(file, kernel, row):
    for text in (f"id,d0,d1\n{row}\n", 'id,v\na,"[7.038531e-26, 1]"\n'):
        assert vecconv.load(file(text)).vectors.view(np.uint32)[0, 0] == 0x15AE43FD
        assert vecconv.load(file(text), dtype="float64").vectors[0, 0] == 7.038531e-26


@pytest.mark.parametrize("size", [3, 4096])
def test_bad_rows_are_skipped_with_their_columns_and_keys(file, chunk_bytes, size):
    chunk_bytes(size)
    text = lines("{1},{2},{3},{n}", "d0,d1,d2,n").replace("\n1.5", "\n1,x,3,9\n1.5")
    path, keys = file(text), file("oak\nbad\nélm\n山\n", "keys")
    with warns("bad rows skipped: 1 .line 3"):
        assert_table(vecconv.load(path, on_bad_row="skip", keys_file=keys))
    with warns("bad rows skipped"):
        assert columns(path, on_bad_row="skip") == {"n": [0, 1, 2]}
    assert len(vecconv.load(path, limit=1)) == 1


def test_encodings(file):
    assert_table(vecconv.load(file(EUROPEAN.encode("utf-16")), encoding="utf-16"))


def test_a_header_alone_is_an_empty_table(file):
    assert vecconv.load(file("id,d0,d1\n")).vectors.shape == (0, 2)


def test_an_endless_row_is_refused(file):
    assert "line 6002: the row is over the limit" in refusal(
        vecconv.load, file(CLEAN + BODY * 1999 + '"' + "1" * (36 << 20))
    )


@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_plain_rows_never_leave_the_kernel(file, monkeypatch, separator):
    monkeypatch.delattr(RowReader, "read")
    text = CLEAN.replace("oak", '"oak"').replace(",", separator).replace("\n", "\r\n")
    assert_table(vecconv.load(file(text.rstrip())))


@pytest.mark.parametrize(
    ("text", "name", "format"),
    [
        (CLEAN, "in.txt", "csv"),
        (CLEAN.replace(",", "\t"), "in.csv", "tsv"),
        (BODY, "in.csv", "csv"),
        (BODY, "in.txt", "glove"),
        (BODY.replace("oak", '"a,b"'), "in.txt", "csv"),
        ("3 3\n" + BODY, "in.csv", "word2vec"),
        ("3,3\n" + BODY, "in.csv", "word2vec"),
        (BODY.replace(",", "\t"), "in.tsv", "tab-text"),
        (ROWS.replace("oak", ",").replace("élm", '"'), "in.csv", "glove"),
        (lines("{} {},{},{}", ""), "in.csv", "glove"),
        (lines("{1},{2},{3}", "# x,y,z"), "in.txt", "matrix"),
        (lines('{{"{}": [{}, {}, {}]}}', ""), "in.csv", "jsonl"),
    ],
)
def test_who_reads_what(file, text, name, format):
    assert vecconv.inspect(file(text, name)).format == format


TRICKY = st.text(',;\t"\r\n a1[', max_size=6)


@given(
    rows=st.lists(st.tuples(TRICKY, TRICKY, TRICKY), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    size=st.sampled_from([1, 5, 4096]),
)
def test_whatever_the_csv_module_writes(file, chunk_bytes, rows, separator, quoting, size):
    assume(any(key for _, key, _ in rows))
    chunk_bytes(size)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["a", "id", "e0", "e1", "b"])
    writer.writerows([f"{a}x", key, 0.5, -1.5, f"{b}x"] for a, key, b in rows)
    path = file(text.getvalue(), "in.csv")
    with any_warnings():
        table, others = vecconv.load(path), columns(path)
    assert_table(table, [key for _, key, _ in rows], np.float32([[0.5, -1.5]] * len(rows)))
    assert others == {"a": [f"{a}x" for a, _, _ in rows], "b": [f"{b}x" for _, _, b in rows]}


@given(
    how=st.sampled_from(list(AS_PEOPLE_SAVE_IT)),
    edits=st.lists(st.tuples(st.integers(0, 150), st.integers(0, 30), TRICKY), max_size=3),
    has_header=st.sampled_from([None, True, False]),
)
def test_damage_raises_only_our_error(file, how, edits, has_header):
    text = AS_PEOPLE_SAVE_IT[how]
    for at, removed, added in edits:
        text = text[:at] + added + text[at + removed :]
    try:
        with any_warnings():
            table = vecconv.load(file(text), format="csv", has_header=has_header, on_bad_row="skip")
    except vecconv.VecconvError as error:
        assert "in.txt: " in str(error)  # noqa: PT017
    else:
        assert table.keys is None or len(table.keys) == len(table.vectors)


def test_a_header_that_could_be_a_damaged_row_is_not_taken_in_silence(file):
    rows = "".join(f'{key},"{values}"\n' for key, values in zip(KEYS, VALUES.tolist(), strict=True))
    path = file("oak,failed\n" + rows, "in.csv")
    assert "or a damaged row; say which with --has-header" in refusal(vecconv.load, path)
    assert "line 1" in refusal(vecconv.load, path, has_header=False)
    assert_table(vecconv.load(path, has_header=True))
    assert_table(vecconv.load(path, vector="failed"))
    assert_table(vecconv.load(file("word,v\n" + rows, "named.csv")))


def test_short_cells_come_in_bounded_batches(file):
    names, cells = ",".join(f"{n}x" for n in range(500)), ",".join(["17"] * 500)
    path = file(f"id,embedding,{names}\n" + f'k,"[0.5,1.5]",{cells}\n' * 1500, "t.csv")
    with any_warnings():
        sizes = [len(batch) for batch in vecconv.batches(path)]
    assert sum(sizes) == 1500
    assert max(sizes) * 500 < 270_000


@pytest.mark.parametrize("odd", ["007", "-0", "1,2", "", str(1 << 64), " 1"])
def test_a_late_cell_that_is_no_integer_keeps_its_text(file, odd):
    rows = "".join(f"k{n}\t[0.5,1.5]\t{n - 5}\n" for n in range(10_001))
    path = file(f"id\tembedding\tn\n{rows}last\t[0.5,1.5]\t{odd}\n", "t.tsv")
    assert list(vecconv.load(path).columns["n"]) == [*range(-5, 9996), odd or None]
