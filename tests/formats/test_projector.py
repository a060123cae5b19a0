import numpy as np
import pytest

import vecconv
from tests.support import KEYS, ROWS, VALUES, assert_table, refusal, remarks, warns

TABBED = "0.5\t-1.25\t2.0\n1.5\t0.25\t-0.75\n-2.5\t3.0\t0.125\n"


def test_the_pair_is_written_and_read_back(tmp_path):
    path, labels, keys = tmp_path / "vectors.tsv", tmp_path / "labels.tsv", ["a b", '"', " 山"]
    vecconv.save(path, VALUES, keys, format="projector", keys_out=labels)
    assert path.read_bytes() == TABBED.encode()
    assert labels.read_bytes() == 'a b\n"\n 山\n'.encode()
    assert vecconv.inspect(path).format == "projector"
    assert_table(vecconv.load(path, keys_file=labels), keys)


@pytest.mark.parametrize("key", ["", " ", "\xa0\u3000", "\ufeff", "\t", "a\tb", "a\r", "a\nb"])
def test_labels_that_the_projector_would_misread(tmp_path, key):
    arguments = tmp_path / "out", VALUES, [key, "b", "c"]
    assert "row 1" in refusal(vecconv.save, *arguments, format="projector")
    with remarks("keys replaced"):
        vecconv.save(*arguments, format="projector", on_bad_key="replace")
    assert vecconv.load(tmp_path / "out").keys[0] in ("_", "a_", "a_b")


def test_a_first_field_is_a_label_only_if_it_is_no_number(file):
    assert_table(vecconv.load(file(ROWS.replace(" ", "\t")), format="projector"))
    table = vecconv.load(file("2\t2\n7\t0.5\n8\t1.5\n"), format="projector")
    assert_table(table, None, np.float32([[2, 2], [7, 0.5], [8, 1.5]]))


def test_a_text_file_of_the_same_content_stays_a_matrix(file):
    assert vecconv.inspect(file(TABBED, "in.txt")).format == "matrix"


def test_one_value_a_row_is_too_few(tmp_path):
    with warns("at least 2 values"):
        vecconv.save(tmp_path / "out", VALUES[:, :1], KEYS, format="projector")


def test_columns_are_labels_under_a_header(tmp_path):
    columns = {"title": ["An\toak", None, "Hill\n"], "page": [1, 2, 3]}
    with remarks("labels whose TABs and line breaks became spaces: 2"):
        vecconv.save(
            tmp_path / "a.tsv", VALUES, KEYS, columns=columns, format="projector", verify=True
        )
    labels = (tmp_path / "a.tsv.keys.txt").read_text("utf-8")
    assert labels == "id\ttitle\tpage\noak\tAn oak\t1\nélm\t\t2\n山\tHill \t3\n"
    assert_table(table := vecconv.load(tmp_path / "a.tsv"))
    assert table.columns == columns
    vecconv.save(tmp_path / "b.tsv", table, format="projector", keep="")
    assert (tmp_path / "b.tsv.keys.txt").read_text("utf-8") == "oak\nélm\n山\n"


def test_keys_with_tabs_are_no_header(file):
    table = vecconv.load(file("0.5\t1\n1.5\t2\n", "v.tsv"), keys_file=file("a\tx\nb\ty\n"))
    assert table.keys == ["a\tx", "b\ty"]
