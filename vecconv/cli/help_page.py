"""A command's help in plain text: its usage, its examples, and its flags in sections."""

from typing import Any

from typer.core import TyperCommand

from vecconv.cli.examples import example_lines
from vecconv.cli.sections import TITLES, section_of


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
