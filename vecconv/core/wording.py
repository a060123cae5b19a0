"""Messages are written with flags. Whoever calls from Python reads keyword arguments instead."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import Field, fields
from typing import Any, get_args

Names = Mapping[str, str]
"""The keywords of the flags that are a function's own arguments."""

USUAL: Names = {
    "--from": "format",
    "--to": "format",
    "--top": "top",
    "--plus": "positive",
    "--minus": "negative",
}
own_names: ContextVar[Names] = ContextVar("own_names", default=USUAL)
_speaks_flags = False

_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_PARTS = (
    # Text from a file and the commands of other programs stay as they are.
    rf"(?<!\w)b?(?:{_QUOTED})|\b(?:pipx?|uv) (?:tool )?(?:install|inject)\b[^;\n]*"
    r"|: vecconv convert [^;\n]*"
    r"|(?<![^\s(])(?P<flag>--[a-z][a-z-]*)(?![\w/=]|\.\w)"
    rf"(?: (?P<value>{_QUOTED}|(?!--|\()\S+?(?=[,;:.)]*(?:\s|$))))?"
    r"(?P<others>(?:(?:, | or )\w\w+)*)"
)
_PROSE = """add adds among and applies apply as can cannot compares composes confirms could counts
does draws exclude excludes failed for from gives has instead is keeps matches may measures might
misses must names need needs only or out overrules puts reads refuses removes say searches see
skipped takes that them to tries unless would writes"""
PROSE = frozenset(_PROSE.split())
"""The words that follow a flag without being its value. A test holds the messages to them."""


@contextmanager
def speaking_flags(speaks: bool = True) -> Iterator[None]:
    """For a command. It holds in all threads."""
    global _speaks_flags
    before, _speaks_flags = _speaks_flags, speaks
    try:
        yield
    finally:
        _speaks_flags = before


def speaks_flags() -> bool:
    return _speaks_flags


def in_keywords(text: str, names: Names = USUAL, groups: Iterable[Any] | None = None) -> str:
    """`groups` are the classes of options whose flags it may name: by default, all."""
    if "--" not in text:
        return text
    specs = flags_of(all_groups() if groups is None else groups)

    def translated(part: re.Match[str]) -> str:
        flag, value = part["flag"], part["value"]
        spec, setting = specs.get(flag, (None, None))
        if (name := names.get(flag, spec and spec.name)) is None:
            return part[0]
        rest, others = f" {value}" if value else "", part["others"]
        comma = "," * text.startswith(" --", part.end()) * (not others)
        if setting is not None:
            return f"{name}={setting}{rest or comma}{others}"
        if value is None or value in PROSE:
            return f"{name}={rest}{others}"
        for choice in spec.metadata["choices"] if spec else ():
            others = re.sub(rf"\b{choice}\b", repr(choice), others)
        return f"{name}={_literal(value, spec)}{comma}{others}"

    return re.sub(_PARTS, translated, text)


def _literal(value: str, spec: Field[Any] | None) -> str:
    if spec and "=" in (spec.metadata["metavar"] or "") and "=" in value:
        return repr(dict([value.strip("'\"").split("=", 1)]))
    is_number = spec and {int, float} & {spec.type, *get_args(spec.type)}
    return value if is_number or value[0] in "'\"" else repr(value)


def flags_of(groups: Iterable[Any]) -> dict[str, tuple[Field[Any], bool | None]]:
    """Each flag's option, and what a flag without a value sets that to."""
    return {
        flag: (spec, not is_off if bool in (spec.type, *get_args(spec.type)) else None)
        for group in groups
        for spec in fields(group)
        for is_off, flag in enumerate(group.flag(spec.name).split("/"))
    }


def all_groups() -> list[Any]:
    from vecconv.core import analysis_options, options, shard_options, step_options

    modules = analysis_options, shard_options, step_options, options
    found = (thing for module in modules for thing in vars(module).values())
    return [one for one in found if isinstance(one, type) and issubclass(one, options.Options)]
