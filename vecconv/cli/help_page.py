"""A command's help in plain text: its usage, its examples, and its flags in sections."""

from typing import Any

from typer.core import TyperCommand

from vecconv.cli.examples import example_lines

_SECTIONS = {
    "Choosing what to read": "from a-format b-format vector key keys-file keep collection member "
    "text width bytes-as subwords limit",
    "Reading odd or damaged input": "encoding encoding-errors has-header on-bad-row ignore-count",
    "Joining and filtering rows": "join join-on where duplicates near-duplicates duplicates-out "
    "sample seed",
    "Building an embedding layer": "select fallback missing missing-out pad",
    "Changing the model": "embed prompt",
    "Shrinking and changing values": "dtype dim pca map-out map normalize decimals binarize",
    "Writing": "to force append sync verify meta header on-bad-key keys-out drop-keys drop-meta "
    "allow-loss "
    "spreadsheet-safe",
    "Naming and typing fields": "key-name vector-name keep-names rename fixed-size",
    "Writing a database or an index": "collection-name metric index framework",
    "Splitting and sharing the work": "shard-rows suffix threads workers scheduler resume",
}
_OF_FLAG = {f"--{flag}": title for title, flags in _SECTIONS.items() for flag in flags.split()}
_FOR_READING = list(_SECTIONS)[:2]
OWN = "Options"
TITLES = ["Arguments", OWN, *_SECTIONS]


def section_of(command: str, flag: str) -> str:
    """Outside `convert`, flags such as --seed and --metric are the command's own."""
    title = _OF_FLAG.get(flag, OWN)
    if command == "convert" or title in _FOR_READING:
        return title
    return _FOR_READING[0] if flag in ("--dtype", "--threads") else OWN


def in_sections(command: str, parameters: list[Any]) -> dict[str, list[Any]]:
    sections: dict[str, list[Any]] = {title: [] for title in TITLES}
    for parameter in parameters:
        is_argument = parameter.param_type_name == "argument"
        sections[TITLES[0] if is_argument else section_of(command, parameter.opts[0])].append(
            parameter
        )
    return {title: some for title, some in sections.items() if some}


class SectionedCommand(TyperCommand):
    """Typer has sections only in its Rich help, which is slow to start."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [p for p in self.params if p.param_type_name == "argument"]
        return ["[OPTIONS]", *(str(argument.metavar) for argument in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for line in example_lines(str(self.name)):
                formatter.write(f"  {line}\n")  # unwrapped, so that it can be pasted
        for title, parameters in in_sections(str(self.name), self.get_params(ctx)).items():
            records = [
                (p.metavar, p.help) if title == TITLES[0] else p.get_help_record(ctx)
                for p in parameters
            ]
            with formatter.section(title):
                formatter.write_dl(records, col_max=22)
