"""Describes the public surface as data. `surface.json` is this script's output for the release."""

import contextlib
import dataclasses
import inspect
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import typer.main

import vecconv
import vecconv.learn
import vecconv.plugin
from vecconv.cli.app import app
from vecconv.cli.main import run


def default_of(parameter):
    default = parameter.default
    return "required" if default is parameter.empty else getattr(default, "__name__", repr(default))


def parameters(function):
    """Those with names, in order: each one's kind and default."""
    return {
        name: [p.kind.name, default_of(p)]
        for name, p in inspect.signature(function).parameters.items()
        if p.kind is not p.VAR_KEYWORD and name != "self"
    }


def members(thing):
    names = [name for name in dir(thing) if not name.startswith("_") and name not in dir(int)]
    if dataclasses.is_dataclass(thing):
        names += [field.name for field in dataclasses.fields(thing)]
    return sorted(set(names))


def signatures(table):
    found = {}
    for module in (vecconv, vecconv.plugin, vecconv.learn):
        for name in module.__all__:
            thing, label = getattr(module, name), f"{module.__name__}.{name}"
            if thing is vecconv.plugin.Fit:
                continue
            if not inspect.isclass(thing):
                found[label] = parameters(thing)
                continue
            for method, function in inspect.getmembers(thing, inspect.isfunction):
                if method in ("__init__", "__call__") or not method.startswith("_"):
                    found[f"{label}.{method}"] = parameters(function)
    for method in ("similar", "to_dict"):
        found[f"table.{method}"] = parameters(getattr(table, method))
    return found


def flags():
    return {
        name: {
            flag: [p.name, repr(p.default)]
            for p in command.params
            for flag in (*p.opts, *p.secondary_opts)
            if p.param_type_name == "option"
        }
        for name, command in typer.main.get_command(app).commands.items()
    }


def fields_of(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in fields_of(item, prefix)}
    if not isinstance(value, dict):
        return set()
    nested = (fields_of(item, f"{prefix}{name}.") for name, item in value.items())
    return {prefix + name for name in value}.union(*nested)


def printed(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        run([*map(str, arguments), "--json"])
    return json.loads(out.getvalue())


def surface():
    with tempfile.TemporaryDirectory() as scratch:
        keys, path = [f"k{row}" for row in range(60)], Path(scratch, "in", "a.vec")
        path.parent.mkdir()
        vectors = np.random.default_rng(0).standard_normal((60, 3), np.float32)
        report = vecconv.save(path, vectors, keys, select=keys)
        labels = Path(scratch, "labels.tsv")
        labels.write_text("".join(f"{key}\t{row % 2}\n" for row, key in enumerate(keys)))
        commands = {
            "inspect": (path, "--check"),
            "diff": (path, path),
            "get": (path, "k1"),
            "similar": (path, "k1"),
            "fit": (path, path, Path(scratch, "map.safetensors")),
            "probe": (path, labels),
            "formats": (),
            "bench": (path.parent, "--runs", 1),
        }
        table = vecconv.load(path)
        things = {
            **{name: getattr(vecconv.plugin, name) for name in vecconv.plugin.__all__},
            "source": vecconv.plugin.Source(io.BytesIO(), None),
            "table": table,
            "report": report,
            "coverage": report.coverage,
            "inspection": vecconv.inspect(path),
            "comparison": vecconv.diff(path, path),
        }
        return {
            "signatures": signatures(table),
            "members": {name: members(thing) for name, thing in things.items()},
            "flags": flags(),
            "json": {n: sorted(fields_of(printed(n, *rest))) for n, rest in commands.items()},
            "formats": {f["name"]: f["suffixes"] for f in printed("formats")},
        }


if __name__ == "__main__":
    print("{")
    parts = [
        f"{json.dumps(part)}: {{\n"
        + ",\n".join(f" {json.dumps(name)}: {json.dumps(item)}" for name, item in items.items())
        + "\n}"
        for part, items in surface().items()
    ]
    print(",\n".join(parts) + "\n}")
