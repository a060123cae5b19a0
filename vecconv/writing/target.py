"""Where output goes and in what format: settled, or refused, before any data is read."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from vecconv.core.batch import DType, Schema
from vecconv.core.errors import UsageError
from vecconv.core.format import Format
from vecconv.core.options import Location, WriteOptions
from vecconv.formats.registry import all_formats, format_named, format_written_as
from vecconv.reading.sidecars import key_files_beside
from vecconv.streams.compression import split_compression
from vecconv.streams.locations import (
    STANDARD_STREAM,
    filename_of,
    inside,
    is_url,
    names_folder,
    shown,
)
from vecconv.streams.outputs import check_target, is_stream, output_name, refuse_web


@dataclass(frozen=True)
class Target:
    location: Location
    format: Format
    options: WriteOptions
    chosen_by_name: bool

    @property
    def filename(self) -> str:
        return _plain_filename(self.location, self.options)

    @property
    def shard_suffix(self) -> str:
        """How the names in an output folder end."""
        format = self.format
        return self.options.suffix or next(iter(format.suffixes), f".{format.name}")

    @property
    def advice(self) -> str | None:
        return self.format.advice(self.filename) if self.chosen_by_name else None

    def suited_to(self, source: Format | None, schema: Schema) -> "Target":
        claimant = _claimant(self.filename, self.options, source, schema)
        return replace(self, format=claimant) if claimant and self.chosen_by_name else self

    @property
    def name(self) -> str:
        return output_name(self.location)

    @property
    def is_stream(self) -> bool:
        return is_stream(self.location)

    @property
    def key_files(self) -> list[Location]:
        """Where reading will look for keys, if this output turns out to have none of its own."""
        keyless = self.format.keys != "required" and not self.is_stream
        return key_files_beside(self.location) if keyless else []

    def refuse_dtype(self, dtype: DType | None) -> None:
        if str(dtype) == "int8" and not self.format.holds_scales:
            able = " or ".join(f.name for f in all_formats().values() if f.holds_scales)
            raise UsageError(
                f"--dtype int8 has a scale for each row, and {self.format.name} has no place for "
                f"scales; write {able}"
            )
        if dtype is not None and dtype.name not in self.format.dtypes:
            held = ", ".join(self.format.dtypes)
            raise UsageError(f"{self.format.name} cannot hold --dtype {dtype}; it holds {held}")

    @property
    def scratch(self) -> Path | None:
        """The output's folder has room for temporary files; the usual one may be in memory."""
        path = Path(os.path.realpath(os.path.expanduser(self.location)))
        return None if self.is_stream or is_url(self.location) else path.parent

    def refuse_to_replace(self, *inputs: Location | None, also: Location | None = None) -> None:
        """`also` is one more output of the same job."""
        outputs = [self.location, self.options.keys_out, *self.key_files]
        if also is not None and any(o is not None and _same_name(o, also) for o in outputs):
            raise UsageError(f"{output_name(also)} is named for two outputs")
        for output in filter(None, (*outputs, also)):
            for given in inputs:
                if _same_file(given, output):
                    raise UsageError(f"{shown(output)} is an input too; write to another name")


def plan_target(location: Location, format_name: str | None, options: WriteOptions) -> Target:
    into_folder = names_folder(location)
    if options.suffix is not None and not (
        into_folder and re.fullmatch(r"(\.\w+)+", options.suffix)
    ):
        raise UsageError("--suffix takes an ending such as .vec.gz, for an output that ends in /")
    filename = _plain_filename(location, options)
    if filename.lower().endswith(".zip"):
        raise UsageError("zip is read but not written; end the name in .gz, .bz2, .xz or .zst")
    format = format_named(format_name) if format_name else None
    format = format or _claimant(filename, options, None, None) or format_written_as(filename)
    if format is None:
        if not into_folder:
            check_target(location, overwrite=True)
        raise UsageError(
            f"cannot tell a format from the name {output_name(location)}; "
            "pass --to FORMAT ('vecconv formats' lists them)"
        )
    if not format.writable:
        raise UsageError(f"{format.name} can be read but not written")
    options.refuse_unused(format.name, format.options)
    if format.keys != "none" and options.keys_out is not None:
        raise UsageError(f"{format.name} holds its own keys; --keys-out is for keyless formats")
    if format.keys == "required" and options.drop_keys:
        raise UsageError(f"{format.name} needs keys; --drop-keys is for keyless formats")
    target = Target(location, format, options, chosen_by_name=not format_name)
    _refuse_impossible(target)
    if into_folder or options.shard_rows:
        return _in_shards(target)
    if options.append:
        check_target(location, overwrite=True)
        return target
    beside = target.key_files if format.keys == "none" else []
    for output in (location, options.keys_out, *beside):
        if output is not None:
            check_target(output, options.overwrite)
    if options.keys_out is not None and _same_name(location, options.keys_out):
        raise UsageError("--keys-out must differ from the output")
    return target


def _in_shards(target: Target) -> Target:
    options = target.options
    refuse_web(target.location)
    if target.is_stream:
        raise UsageError(f"--shard-rows writes files, and {target.name} is a stream")
    if options.append or options.keys_out is not None:
        flag = "--append" if options.append else "--keys-out"
        raise UsageError(f"{flag} is for one output file, and this output is in shards")
    if options.shard_rows and names_folder(target.location):
        return replace(target, location=inside(target.location, "part" + target.shard_suffix))
    return target


def _refuse_impossible(target: Target) -> None:
    format, options = target.format, target.options
    for given, flag, fact in (
        (options.append, "--append", "appendable"),
        (options.meta, "--meta", "holds_metadata"),
    ):
        if given and not getattr(format, fact):
            able = ", ".join(f.name for f in all_formats().values() if getattr(f, fact))
            raise UsageError(f"{flag} does not apply to {format.name}; it does to {able}")
    if options.append and target.is_stream:
        raise UsageError(f"--append needs a file, and {target.name} is a stream")
    if options.append and is_url(target.location):
        raise UsageError("--append needs a local file, which it can lock")
    if options.verify and (target.is_stream or is_stream(options.keys_out or target.location)):
        raise UsageError("--verify reads the output back, which a stream does not allow")


def _plain_filename(location: Location, options: WriteOptions) -> str:
    name = f"part{options.suffix or ''}" if names_folder(location) else filename_of(location)
    return split_compression(name)[0]


def _claimant(
    filename: str, options: WriteOptions, source: Format | None, schema: Schema | None
) -> Format | None:
    formats = all_formats().values()
    return next((f for f in formats if f.claims_output(filename, options, source, schema)), None)


def _same_name(one: Location, other: Location) -> bool:
    return os.path.realpath(os.path.expanduser(one)) == os.path.realpath(os.path.expanduser(other))


def _same_file(given: Location | None, output: Location | None) -> bool:
    if given is None or output is None:
        return False
    if is_url(given) or is_url(output):
        return shown(given) == shown(output)
    try:
        read = os.stat(0 if given == STANDARD_STREAM else os.path.expanduser(given))
        written = os.stat(1 if output == STANDARD_STREAM else os.path.expanduser(output))
    except OSError:
        return False
    return os.path.samestat(read, written) and read.st_size > 0
