"""What the commands look like to someone at a terminal."""

import os
import subprocess

import pytest

from tests.support import VECCONV, WORD2VEC, read_terminal


def on_terminal(columns, *arguments):
    termios = pytest.importorskip("termios")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    with subprocess.Popen([*VECCONV, *arguments], stdout=theirs, env=environment):
        os.close(theirs)
        shown = read_terminal(ours)
    os.close(ours)
    return shown.decode().splitlines()


def test_formats_wraps_at_words_on_a_terminal_only(cli):
    lines = on_terminal(80, "formats")
    assert max(map(len, lines)) <= 80
    piped = cli("formats")[1]
    assert " ".join(lines).split() == piped.split()
    assert len(piped.splitlines()) < len(lines)


@pytest.mark.parametrize(("columns", "shown"), [(80, 5), (100, 6)])
def test_inspect_shows_as_many_values_as_fit(file, columns, shown):
    lines = on_terminal(columns, "inspect", file("key" + " -0.12345678" * 9 + "\n"))
    assert lines[-1].split() == ["'key'", *["-0.12345678"] * shown, "..."]


def test_no_summary_of_a_command_is_cut_or_wrapped():
    lines = on_terminal(80, "--help")
    summaries = lines[lines.index("Commands:") + 1 : -2]
    assert len(summaries) == 11
    assert [line for line in summaries if line.endswith("...")] == []


def test_help_has_a_plain_usage_line_and_sections(cli):
    lines = cli("convert", "--help")[1].splitlines()
    assert lines[0] == "Usage: vecconv convert [OPTIONS] IN... OUT"
    headings = [line for line in lines[1:] if line[:1].isalpha()]
    assert headings == [
        "Examples:",
        "Arguments:",
        "Options:",
        "Choosing what to read:",
        "Reading odd or damaged input:",
        "Joining and filtering rows:",
        "Building an embedding layer:",
        "Changing the model:",
        "Shrinking and changing values:",
        "Writing:",
        "Naming and typing fields:",
        "Writing a database or an index:",
        "Splitting and sharing the work:",
    ]


def test_convert_with_one_file_asks_for_the_output(cli, file):
    source = file(WORD2VEC)
    status, _, err = cli("convert", source, "--to", "csv", "--force")
    assert (status, source.read_text("utf-8")) == (2, WORD2VEC)
    assert "name an output after" in err


def test_bench_keeps_names_whole_and_says_when_files_are_too_small(file, tmp_path):
    file(WORD2VEC, "vocal.vec.200.onlyvec")
    lines = on_terminal(80, "bench", tmp_path, "--runs", "1")
    assert "MB/s" not in lines[0]
    assert "vocal.vec.200.onlyvec " in lines[2]
    assert any(line.startswith("Files this small") for line in lines)


@pytest.mark.parametrize("out", ["-", "/dev/stdout"])
@pytest.mark.parametrize("format", ["csv", "tab-text", "jsonl"])
def test_converted_text_cannot_command_a_terminal(file, cli, out, format):
    path = file('{"id": "é\\u001b[2J\\u009b\\u0007", "embedding": [1.5, 2.5]}\n', "in.jsonl")
    shown = "".join(on_terminal(80, "convert", path, out, "--to", format))
    assert shown.replace("\t", "").isprintable()
    assert all(part in shown for part in ("é", "[2J\\x9b", "2.5"))
    assert "\x9b" in cli("convert", path, "-", "--to", format)[1]


@pytest.mark.parametrize("format", ["npz", "vecl", "parquet"])
def test_a_binary_format_does_not_go_to_a_terminal(file, capfd, format):
    assert on_terminal(80, "convert", file(WORD2VEC), "-", "--to", format) == []
    assert "stdout is a terminal, and this output is not text" in capfd.readouterr().err
