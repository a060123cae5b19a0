"""The rules for one `"key": [values]` entry, on a line of its own or in a larger object."""

import json
import re

import orjson

from vecconv.cells.numbers import values_problem
from vecconv.core.batch import Array
from vecconv.core.errors import show
from vecconv.core.limits import MAX_KEY_BYTES, MAX_ROW_BYTES, is_too_long
from vecconv.core.options import ReadOptions
from vecconv.formats.support.scanning import BadRow, Scanned, Scanner, line_at
from vecconv.kernels import active
from vecconv.kernels.interface import Cut, Run
from vecconv.streams.text import utf8_errors

STRING = rb'"(?:[^"\\]|\\.)*+"'
ENTRY = re.compile(
    rb"\s*+(?P<key>%b)\s*+:\s*+(?:\[(?P<values>[^\]]*+)\]|(?P<other>%b|[\w.+-]++))"
    % (STRING, STRING)
)
_END_OF_FILE = b"\0"
_NOT_JSON = (
    (rb"```", "remove the Markdown fence around the JSON"),
    (rb"//|/\*|#", "JSON has no comments, so remove it"),
    (rb",\s*+\}", "JSON allows no comma before a closing brace, so remove it"),
    (rb"\{?\s*+'", "JSON needs double quotes; write it with json.dump, not as Python prints it"),
)


def not_json_remark(found: bytes) -> str:
    """The end of a message, if the text starts with a usual slip of JSON written by hand."""
    return next((f"; {cause}" for slip, cause in _NOT_JSON if re.match(slip, found.lstrip())), "")


class _JsonScanner(Scanner):
    longest_raw_key = 6 * MAX_KEY_BYTES + 2  # with every byte escaped

    def __init__(self, dim: int, options: ReadOptions) -> None:
        super().__init__(dim, options)
        self._errors = utf8_errors(options)

    def decode_keys(self, raw: bytes) -> list[str]:
        keys: list[str] = orjson.loads(b"[%b]" % raw[:-1].replace(b"\n", b","))
        return keys

    def read_entry(self, entry: re.Match[bytes], out: Array, used: int) -> Scanned:
        quoted = self.decode_key(entry["key"], "utf-8", self._errors, used)
        try:
            key = json.loads(quoted)  # orjson refuses the lone surrogates that JSON allows
        except ValueError:
            raise BadRow(f"the key {show(quoted)} is not a valid JSON string", used) from None
        if is_too_long(key):
            raise BadRow(f"the key {show(key)} is over the limit of {MAX_KEY_BYTES:,} bytes", used)
        values = entry["values"]
        if values is None:
            problem = f"expected a list of numbers, found {show(entry['other'])}"
            raise BadRow(f"{problem} for the key {show(key)}", used)
        if not active.kernel.parse_values(values, out, b",", b".", self.exact):
            fields = [field.strip() for field in values.split(b",")] if values.strip() else []
            problem = f"{values_problem(fields, self.dim, out.dtype)} for the key {show(key)}"
            # A list that holds more than numbers may not end at its first bracket.
            flat = self.unit == "line" or not re.search(rb'["\[{]', values)
            raise BadRow(problem, used if flat else None)
        return Scanned(used, key)


class JsonLineScanner(_JsonScanner):
    suffix = b"\n"

    def cut(self, data: memoryview) -> Cut:
        return active.kernel.cut_lines(data)

    def run(self, data: memoryview, out: Array) -> Run:
        return active.kernel.read_json_lines(data, out, MAX_KEY_BYTES, self.exact)

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        line = line_at(data, at)
        used, line = len(line), line.strip()
        if not line:
            return Scanned(used, is_row=False)
        entry = ENTRY.match(line, 1) if line.startswith(b"{") else None
        if not entry:
            cut = "" if line.endswith(b"}") else ", which has no closing brace"
            cause = not_json_remark(line) or cut
            raise BadRow(f'expected {{"key": [values]}}, found {show(line)}{cause}', used)
        step = self.read_entry(entry, out, used)
        rest = line[entry.end() :].strip()
        if rest != b"}":
            several = "; --from json reads several keys to a line" if b"[" in rest else ""
            cause = not_json_remark(rest) or several
            raise BadRow(f"expected '}}' after the values, found {show(rest)}{cause}", used)
        return step


class JsonObjectScanner(_JsonScanner):
    """Reads from just inside the opening brace. Objects that follow one another are joined."""

    unit = "record"
    prefix = b","
    suffix = _END_OF_FILE
    _BETWEEN = re.compile(rb"\s*+(?:,|\}\s*+\{)")
    _CLOSING = re.compile(rb"\s*+\}\s*+\0\Z")

    def cut(self, data: memoryview) -> Cut:
        return active.kernel.cut_json(data)

    def run(self, data: memoryview, out: Array) -> Run:
        return active.kernel.read_json_members(data, out, MAX_KEY_BYTES, self.exact)

    def one(self, data: memoryview, at: int, out: Array) -> Scanned:
        if self._CLOSING.match(data, at):
            return Scanned(len(data) - at, is_row=False)
        between = self._BETWEEN.match(data, at)
        entry = ENTRY.match(data, between.end()) if between else None
        if entry:
            return self.read_entry(entry, out, entry.end() - at)
        rest = bytes(data[between.end() if between else at :]).strip()
        if b"]" not in rest and len(rest) > MAX_ROW_BYTES // 2:
            raise BadRow(f"the entry is over the limit of {MAX_ROW_BYTES:,} bytes")
        if rest.endswith(_END_OF_FILE) and b"}" not in rest and b"]" not in rest:
            raise BadRow(
                "the file ends before the object is closed; it is cut short", len(data) - at
            )
        expected = '"key": [values]' if between else "',' or a last '}'"
        found = rest.removesuffix(_END_OF_FILE).rstrip()
        cause = not_json_remark(bytes(data[at : at + 256])) or not_json_remark(found.lstrip(b"}"))
        raise BadRow(f"expected {expected}, found {show(found)}{cause}")
