"""Help in plain text: one screen for `-h`, and every flag in sections for `--help`."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

from vecconv.cli.examples import COMMON_FLAGS, FIRST_EXAMPLES, example_lines
from vecconv.cli.flags import spare_pydantic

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
FOR_READING = list(_SECTIONS)[:2]
OWN = "Options"
TITLES = ["Arguments", OWN, *_SECTIONS]


def section_of(command: str, flag: str) -> str:
    """Outside `convert`, flags such as --seed and --metric are the command's own."""
    title = _OF_FLAG.get(flag, OWN)
    if command == "convert" or title in FOR_READING:
        return title
    return FOR_READING[0] if flag in ("--dtype", "--threads") else OWN


def in_sections(command: str, parameters: list[Any]) -> dict[str, list[Any]]:
    sections: dict[str, list[Any]] = {title: [] for title in TITLES}
    for parameter in parameters:
        is_argument = parameter.param_type_name == "argument"
        sections[TITLES[0] if is_argument else section_of(command, parameter.opts[0])].append(
            parameter
        )
    return {title: some for title, some in sections.items() if some}


class _Shared:
    """What the program and its commands add to Typer's classes alike."""

    is_brief = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self.is_brief = "--help" not in args
        for parameter in self.get_params(ctx):  # type: ignore[attr-defined]
            spare_pydantic(parameter)
        return super().parse_args(ctx, args)  # type: ignore[misc, no-any-return]

    def get_help_option(self, ctx: Any) -> Any:
        option = super().get_help_option(ctx)  # type: ignore[misc]
        option.help = "Show help: -h fits a screen, and --help has all."
        return option


class Program(_Shared, TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write_text(self.help)
        formatter.write_paragraph()
        self.format_usage(ctx, formatter)
        _write_examples(FIRST_EXAMPLES, formatter)
        (self.format_commands if self.is_brief else self.format_options)(ctx, formatter)
        formatter.write("\nSee 'vecconv COMMAND -h' for its common flags, or --help for all.\n")


class Command(_Shared, TyperCommand):
    """Typer has sections only in its Rich help, which is slow to start."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [p for p in self.params if p.param_type_name == "argument"]
        return ["[OPTIONS]", *(str(argument.metavar) for argument in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        name = str(self.name)
        _write_examples(example_lines(name), formatter)
        if self.is_brief:
            flags: dict[str, Any] = {parameter.opts[0]: parameter for parameter in self.params}
            with formatter.section("Common flags"):
                formatter.write_dl([_in_brief(flags[flag]) for flag in COMMON_FLAGS[name].split()])
            formatter.write(f"\n'vecconv {name} --help' has every argument and flag.\n")
            return
        for title, parameters in in_sections(name, self.get_params(ctx)).items():
            records = [
                (p.metavar, p.help) if title == TITLES[0] else p.get_help_record(ctx)
                for p in parameters
            ]
            with formatter.section(title):
                formatter.write_dl(records, col_max=22)


def _write_examples(lines: list[str], formatter: Any) -> None:
    with formatter.section("Examples"):
        for line in lines:
            formatter.write(f"  {line}\n")  # unwrapped, so that it can be pasted


def _in_brief(flag: Any) -> tuple[str, str]:
    """With the first clause of its help."""
    clause = re.split(r" \(default|; |, as in ", flag.help)[0].removesuffix(".")
    return f"{flag.opts[0]} {flag.metavar or ''}".rstrip(), clause + "."
