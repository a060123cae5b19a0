"""Flags made from the option classes, so that each keyword argument has its twin."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, get_args, get_origin

import typer

from vecconv.core.options import Options


def format_names() -> list[str]:
    from vecconv.formats.registry import listed_formats
    from vecconv.stores.registry import all_stores

    return [*listed_formats(), *all_stores()]


INPUTS_HELP = "A file, URL or database; - for stdin; or shards: a folder, a glob, several files."
SourceFormat = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="FORMAT",
        help="The input's format (default: by content). 'vecconv formats' lists them.",
        autocompletion=format_names,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each parameter that is an `Options` class into a flag per field."""
    parameters = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in parameters if _is_group(p.annotation)}

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        built = {name: group.take(given) for name, group in groups.items()}
        command(**given, **built)

    spread = [p for p in parameters if p.name not in groups]
    spread += [_flag(group, spec) for group in groups.values() for spec in fields(group)]
    wrapper.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in spread}
    return wrapper


def _is_group(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Options)


def _flag(group: type[Options], spec: Field[Any]) -> inspect.Parameter:
    facts = spec.metadata
    kinds = (spec.type, *get_args(spec.type))
    kind: Any = next((kind for kind in (bool, int, float) if kind in kinds), str)
    if list in map(get_origin, kinds):
        kind = list[str]
    option = typer.Option(
        group.flag(spec.name),
        help=facts["help"],
        metavar="|".join(facts["choices"]) or facts["metavar"],
        autocompletion=(lambda: list(facts["choices"])) if facts["choices"] else None,
    )
    return inspect.Parameter(
        spec.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=spec.default,
        annotation=Annotated[kind | None if spec.default is None else kind, option],
    )
