"""CSV and TSV in which something else could be taken for the id, the vector or a row."""

import base64
import csv
import io

import numpy as np
import pytest

import vecconv
from tests.support import KEYS, VALUES, any_warnings, assert_table, refusal, remarks, warns

LISTS = [f'"{row}"' for row in VALUES.tolist()]
WIDE = [",".join(map(str, row)) for row in VALUES.tolist()]
IDS = ["7", "3", "12"]


@pytest.fixture
def table(file):
    def write(header, *columns):
        rows = [",".join(row) for row in zip(*columns, strict=True)]
        return file("\n".join(filter(None, [header, *rows])) + "\n", "in.csv")

    return write


def test_headerless_integers_beside_a_list_are_the_ids(table):
    assert_table(vecconv.load(table("", IDS, LISTS)), IDS)
    assert_table(vecconv.load(table("", LISTS, IDS)), IDS)
    assert_table(vecconv.load(table("", "012", KEYS, LISTS)))
    assert_table(vecconv.load(table("", IDS, KEYS, LISTS)), IDS)
    assert_table(vecconv.load(table("", IDS, KEYS, WIDE)), IDS)
    assert_table(vecconv.load(table("", IDS, KEYS, LISTS), key="column 2"))
    assert_table(vecconv.load(table("", "110", LISTS)), None)


def test_ids_that_pandas_made_floats(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"id": [7, None, 12], "title": KEYS, "embedding": VALUES.tolist()})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    with remarks("read as integers"):
        assert "line 3: the id in 'id' is empty" in refusal(vecconv.load, path)
    frame.fillna(3).to_csv(path, index=False)
    with remarks("read as integers"):
        assert_table(vecconv.load(path), IDS)


@pytest.mark.parametrize(
    ("ids", "problem"),
    [
        (["", "", ""], "'id' is named like the keys, but holds only nulls"),
        (["7", "", "12"], "line 3: the id in 'id' is empty"),
        (["7.0", "9007199254740994.0", "1.0"], "may have lost digits"),
        (["1.23457E+17"] * 3, "may have lost digits"),
    ],
)
def test_an_unusable_id_is_an_error(table, kernel, ids, problem):
    with any_warnings():
        assert problem in refusal(vecconv.load, table("id,d0,d1,d2", ids, WIDE))
        path = table("id,title,embedding", ids, KEYS, LISTS)
        assert problem in refusal(vecconv.load, path)
    assert_table(vecconv.load(path, key=""), None)


def test_another_list_does_not_stand_in(table):
    tokens = ['"[101, 7, 102]"'] * 3
    assert_table(vecconv.load(table("id,input_ids,bbox,v", KEYS, tokens, tokens, LISTS)))
    assert "--vector bbox" in refusal(vecconv.load, table("id,bbox", KEYS, LISTS))
    assert_table(vecconv.load(table("id,bbox", KEYS, LISTS), vector="bbox"))
    with warns("has only integers"):
        assert vecconv.load(table("id,pieces", KEYS, tokens)).vectors[0].tolist() == [101, 7, 102]
    assert_table(vecconv.load(table("id,x,y,z,codes", KEYS, WIDE, ["1|2|3"] * 3), vector="x..z"))
    assert_table(vecconv.load(table("id,codes,v", KEYS, ["1;2;3"] * 3, LISTS)))


def test_an_accountants_minus_is_no_list(table):
    path = table("id,x,y", KEYS, ["0.5"] * 3, ["(1.25)", "0.25", "(3.5)"])
    assert "'y: text'" in refusal(vecconv.load, path)


def packed(dtype, encode=base64.b64encode):
    return [encode(row.astype(dtype).tobytes()).decode() for row in VALUES]


@pytest.mark.parametrize("header", ["id,embedding", "id,data", "id,emb_b64", ""])
@pytest.mark.parametrize(
    "encode", [base64.b64encode, base64.b16encode, lambda raw: b"\\x" + raw.hex().encode()]
)
def test_vectors_as_bytes(table, header, encode):
    with any_warnings():
        assert_table(vecconv.load(table(header, KEYS, packed("<f4", encode))))
        assert_table(vecconv.load(table(header, IDS, packed("<f4", encode))), IDS)
        for dtype in (">f4", "float16", "float64", "int8"):
            path = table(header, KEYS, packed(dtype, encode))
            wanted = VALUES.astype(np.dtype(dtype).newbyteorder("="))
            assert_table(vecconv.load(path, bytes_as=dtype), KEYS, wanted)


def test_bytes_that_are_not_float32_are_refused(table):
    assert "--bytes-as" in refusal(vecconv.load, table("id,embedding", KEYS, packed(">f4")))
    path = table("id,dtype,embedding", KEYS, ["int8"] * 3, packed("<f4"))
    assert "'dtype' says 'int8'" in refusal(vecconv.load, path)
    path = table("id,embedding", KEYS, [*packed("<f4")[:2], "AAAAPw=="])
    assert "line 4: expected 3 values" in refusal(vecconv.load, path)
    path = table("id,embedding", KEYS, LISTS)
    assert "--bytes-as does not apply" in refusal(vecconv.load, path, bytes_as="int8")


def test_hashes_are_not_vectors(table):
    hashes = [f"{n:x}" * 32 for n in (10, 11, 12)]
    assert_table(vecconv.load(table("", hashes, WIDE)), hashes)
    assert_table(vecconv.load(table("id,vector_id,x,y,z", KEYS, hashes, WIDE)))


STRAY = {
    "text before": 'id,text,d0,d1,d2\noak,"Stop,{}\nélm,x,{}\n山,now",{}\n',
    "text after": 'id,d0,d1,d2,text\noak,{},"Stop\nélm,{},x\n山,{},now"\n',
    "next row": 'id,text,d0,d1,d2\noak,"Stop,{}\nélm,5",{}\n山,x,{}\n',
    "lists": 'id,text,embedding\noak,"Stop,[{}]\nélm,x,[{}]\n山,now",[{}]\n',
}


@pytest.mark.parametrize("how", STRAY)
@pytest.mark.parametrize("size", [3, 4096])
def test_unpaired_quotes_swallow_no_rows(file, chunk_bytes, how, size):
    chunk_bytes(size)
    text = STRAY[how].format(*(row.replace(",", " " if how == "lists" else ",") for row in WIDE))
    assert "line 2: the quote that opens" in refusal(vecconv.load, file(text, "in.csv"))
    with warns("read as characters: 1 .line 2"):
        found = vecconv.load(file(text.replace(",", "\t"), "in.tsv"))
    assert_table(found)
    assert found.columns["text"][0] == '"Stop'


@pytest.mark.parametrize("separator", [",", "\t"])
def test_real_texts_may_have_many_lines(file, separator):
    texts = ["a,b,c,d,e\nf,g,h,i,j", "one\n\ntwo\t3", "a table:\nx,1,2,3,y\nand\nmore"]
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerow(["id", "d0", "d1", "d2", "text"])
    writer.writerows([k, *v, t] for k, v, t in zip(KEYS, VALUES, texts, strict=True))
    found = vecconv.load(file(text.getvalue(), "in.csv"))
    assert_table(found)
    assert list(found.columns["text"]) == texts


@pytest.mark.parametrize("header", ["word,0,1,2", "id,d0,d1,d2", '"id","0","1","2"', ",0,1,2"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_a_repeated_header_is_no_row(file, kernel, header, bom):
    text = "".join(f"{bom}{header}\r\n{key},{row}\r\n" for key, row in zip(IDS, WIDE, strict=True))
    with warns("repeats of the header that were skipped: 2 .first at line 3"):
        assert_table(vecconv.load(file(text, "in.csv")), IDS)


@pytest.mark.parametrize("end", ["\t", "\t\t", "\tnote\t"])
def test_a_repeated_header_may_end_in_tabs(file, kernel, end):
    rows = (f"{key},{row}".replace(",", "\t") for key, row in zip(IDS, WIDE, strict=True))
    text = "".join(f"word\t0\t1\t2{end}\n{row}{end}\n" for row in rows)
    with warns("repeats of the header that were skipped: 2 .first at line 3"):
        assert_table(vecconv.load(file(text, "in.tsv")), IDS)


@pytest.mark.parametrize("gap", [", ", "; ", ";", " "])
@pytest.mark.parametrize("row", ['{};"[{}]"', "{}\t[{}]", '{},"{}"'])
def test_decimal_commas_in_a_list(file, gap, row):
    lists = [text.replace(",", "|").replace(".", ",").replace("|", gap) for text in WIDE]
    rows = [row.format(*pair) for pair in zip(KEYS, lists, strict=True)]
    with remarks("read with decimal commas"):
        assert_table(vecconv.load(file("\n".join([f"id{row[2]}embedding", *rows]), "in.csv")))


def test_commas_in_both_roles_are_refused(file):
    path = file("id;embedding\na;[0,5,1,25]\nb;[-0,75,2,5]\n", "in.csv")
    assert "commas both in and between" in refusal(vecconv.load, path)


def test_the_schema_names_the_value_columns_in_their_order(table):
    assert vecconv.load(table("id,z,y,x", KEYS, WIDE))._schema.vector_columns == ("z", "y", "x")
    schema = vecconv.load(table("id,z,y,x", KEYS, WIDE), vector="x,y,z")._schema
    assert (schema.vector_columns, schema.vector_name) == (("x", "y", "z"), None)


def test_a_foreign_id_after_the_values_is_still_the_key(table):
    assert_table(vecconv.load(table("text,emb_0,emb_1,emb_2,id", "abc", WIDE, KEYS)))
    assert_table(vecconv.load(table("doc,d0,d1,d2,word", KEYS, WIDE, "abc")))
