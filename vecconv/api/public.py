"""What makes a function at home in Python: help, completion, progress, and errors in its words."""

import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from difflib import get_close_matches
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_args

from vecconv.core import wording
from vecconv.core.errors import UsageError, VecconvError
from vecconv.core.options import Options, ProgressOptions
from vecconv.core.progress import showing_progress

P = ParamSpec("P")
T = TypeVar("T")

_KEYWORD, _REST = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD
_ELSEWHERE = {"k": "top", "topn": "top", "top_k": "top", "filter": "where", "metadata": "meta"}
"""What other libraries call ours."""


def public(
    *groups: type[Options], source: str = "format", target: str = "format", keys: str = "keys_file"
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`groups` declare its `**options`. The others name --from, --to and --keys-file."""
    names = {**wording.USUAL, "--from": source, "--to": target, "--keys-file": keys}

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        signature, doc = _spelled_out(function, (*groups, ProgressOptions), names)
        known = signature.parameters.keys()

        @wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> T:
            for name in keywords.keys() - known:
                raise UsageError(_unknown(function.__name__, name, known, names))
            token = wording.own_names.set(names)
            try:
                with python_errors(names):
                    shows = "progress" in known and ProgressOptions.take(keywords).progress
                    with showing_progress(function.__name__) if shows else nullcontext():
                        return function(*arguments, **keywords)
            finally:
                wording.own_names.reset(token)

        call.__signature__, call.__doc__ = signature, doc  # type: ignore[attr-defined]
        return call

    return decorate


@contextmanager
def python_errors(names: wording.Names = wording.USUAL) -> Iterator[None]:
    """The block's errors name keyword arguments."""
    try:
        yield
    except VecconvError as error:
        error.keywords = None if wording.speaks_flags() else names
        raise


def _spelled_out(
    function: Callable[..., Any], groups: tuple[type[Options], ...], names: wording.Names
) -> tuple[inspect.Signature, str]:
    """The signature and the docstring, with each of the `**options`."""
    signature, lines = inspect.signature(function), [inspect.getdoc(function) or ""]
    # Without annotations, which would bury the names.
    own = {name: p.replace(annotation=p.empty) for name, p in signature.parameters.items()}
    if rest := next((p for p in signature.parameters.values() if p.kind is _REST), None):
        del own[rest.name]
        taken = get_args(rest.annotation)[0].__optional_keys__
        lines.append("\nOptions:")
        for spec in (spec for group in groups for spec in fields(group)):
            if spec.name in taken and spec.name not in own:
                own[spec.name] = inspect.Parameter(spec.name, _KEYWORD, default=spec.default)
                choices = ", ".join(map(repr, spec.metadata["choices"]))
                meaning = wording.in_keywords(spec.metadata["help"], names, groups)
                meaning = meaning.replace(" be repeated", " be a dict")  # as only a flag can be
                lines.append(f"    {spec.name}: {meaning}" + f" One of {choices}." * bool(choices))
    return inspect.Signature(list(own.values())), "\n".join(lines)


def _unknown(function: str, name: str, known: Collection[str], names: wording.Names) -> str:
    plain = name.strip("-_").replace("-", "_").lower()
    flag, flags = "--" + plain.replace("_", "-"), wording.flags_of(wording.all_groups())
    spec, setting = flags.get(flag, (None, None))
    twin = names.get(flag) or (spec.name if spec else _ELSEWHERE.get(plain, plain))
    problem = f"{function}() has no argument {name!r}"
    if twin in known:
        return f"{problem}; did you mean {twin}={'' if setting is None else setting}?"
    if close := get_close_matches(plain, known, n=1, cutoff=0.9 if spec else 0.6):
        return f"{problem}; did you mean {close[0]}=?"
    return f"{problem}; help() lists those that it has"
