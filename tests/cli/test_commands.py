import json

import vecconv
from tests.support import ROWS, VALUES, WORD2VEC, command


def test_convert_ends_with_one_line_on_stderr(cli, file, tmp_path):
    status, out, err = cli("convert", file(WORD2VEC), tmp_path / "out.bin")
    assert (status, out, err.count("\n")) == (0, "", 1)
    assert "(packed, 66 bytes) from word2vec: 3 rows x 3 float32" in err
    assert "for gensim, pass --to word2vec-bin" in err


def test_exit_statuses(cli, file, tmp_path):
    status, _, err = cli("convert", file("5 3\n" + ROWS), tmp_path / "out.bin")
    assert (status, err[:7]) == (1, "error: ")
    assert cli("convert", file(WORD2VEC), tmp_path / "out.bin", "--threads", "0")[0] == 2
    assert cli("convert", "--no-such-flag")[0] == 2


def test_flags_reach_the_options(cli, file, tmp_path):
    source, target = file("5 3\n" + ROWS + ROWS[:9]), file("old", "out")
    flags = "--to matrix --no-header --drop-keys --force --ignore-count --on-bad-row skip"
    status, _, err = cli("convert", source, target, *flags.split())
    assert (status, target.read_text()[:14]) == (0, "0.5 -1.25 2.0\n")
    assert err.startswith("warning: ")


def test_pipes():
    packed = command("convert", "-", "-", "--to", "packed", input=ROWS.encode()).stdout
    assert (
        command("convert", "-", "-", "--to", "word2vec", input=packed).stdout == WORD2VEC.encode()
    )


def test_inspect(cli, file):
    path = file(WORD2VEC.replace("0.25", "nan"))
    assert "format  word2vec\nrows    3\n" in cli("inspect", path)[1]
    found = json.loads(cli("inspect", path, "--json")[1], parse_constant=lambda name: 1 / 0)
    assert [found[name] for name in ("format", "rows", "dim", "dtype")] == [
        "word2vec",
        3,
        3,
        "float32",
    ]


def test_keys_never_reach_the_terminal_as_escapes(cli, tmp_path):
    vecconv.save(tmp_path / "a.bin", VALUES, ["\x1b[2J", "[bold] x", "\u202e"])
    shown = (
        cli("inspect", tmp_path / "a.bin")[1]
        + cli("convert", tmp_path / "a.bin", tmp_path / "a.vec")[2]
    )
    assert "\x1b" not in shown
    assert "\u202e" not in shown
    assert shown.count("[bold] x") == 2


def test_formats(cli):
    assert ".bin .bin2" in cli("formats")[1]
    assert "word2vec-bin" in [format["name"] for format in json.loads(cli("formats", "--json")[1])]
