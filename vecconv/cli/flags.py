"""Flags made from the option classes, so that each keyword argument has its twin."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import Field, fields
from types import SimpleNamespace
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
_PLAIN_NUMBERS = {int: r"[0-9]{1,18}", float: r"[0-9]+(\.[0-9]+)?"}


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


def spare_pydantic(parameter: Any) -> None:
    """Typer's later versions import it to check any value, which is slower than a small job.

    Text and plain numbers need no check. All else goes to Typer, which has the error messages.
    """
    if not (by_typer := getattr(parameter, "get_runtime_param", None)):
        return

    def is_plain(value: Any, kind: Any) -> bool:
        if kind not in _PLAIN_NUMBERS:
            return kind in (str, bool) and type(value) is kind
        is_number = re.fullmatch(_PLAIN_NUMBERS[kind], str(value)) is not None
        return is_number and parameter.max is None and kind(value) >= (parameter.min or 0)

    def coerce(value: Any, **where: Any) -> Any:
        kind = parameter.type_descriptor.item_type
        is_list = isinstance(value, tuple | list)
        if value is None:
            return None
        if not all(is_plain(item, kind) for item in (value if is_list else [value])):
            return by_typer().coerce(value, **where)
        return list(map(kind, value)) if is_list else kind(value)

    parameter.get_runtime_param = lambda: SimpleNamespace(coerce=coerce)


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
