"""Where output goes and in what format: settled, or refused, before any data is read."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vecconv.core.batch import KEY_NAME, DType, Schema
from vecconv.core.errors import UsageError, os_errors
from vecconv.core.format import Container, Format
from vecconv.core.location import Location, optional_output
from vecconv.core.options import WriteOptions
from vecconv.core.store import Store
from vecconv.formats.registry import all_formats, format_named, format_written_as, formats_for_name
from vecconv.frameworks.framework import FolderLayout, Layout
from vecconv.frameworks.registry import FRAMEWORKS, layouts_in
from vecconv.streams.compression import split_compression
from vecconv.streams.outputs import check_target, refuse_web
from vecconv.streams.side_files import COLUMNS, KEYS, META, beside
from vecconv.streams.storage import is_folder, is_stream, local_file
from vecconv.writing.database import plan
from vecconv.writing.names import kept_names


@dataclass(frozen=True)
class Target:
    location: Location
    format: Format | Store
    options: WriteOptions = field(repr=False)
    chosen_by_name: bool
    shown_as: str | None = None
    durable: bool = False
    replaces: tuple[Location, ...] = ()
    """These three are for a part, which is written in one place and replaces data in another."""
    kept_names: dict[str, Any] = field(default_factory=dict, hash=False)
    """The source's names for a new collection, by the option that would give each."""
    layout: Layout | None = None
    """The framework's, once the rows are in it."""
    duplicates: str | None = None
    """What an append does with a key that is there."""

    @property
    def merges(self) -> bool:
        """Stored rows give way to those with their keys."""
        return self.options.sync or (self.options.append and self.duplicates in ("update", "last"))

    @property
    def name(self) -> str:
        return self.shown_as or self.location.name

    @property
    def store(self) -> Store | None:
        return self.format if isinstance(self.format, Store) else None

    @property
    def file_format(self) -> Format:
        assert isinstance(self.format, Format)
        return self.format

    @property
    def has_layouts(self) -> bool:
        """Some framework keeps its documents there."""
        return self.options.framework != "none" and bool(layouts_in(self.format.name))

    @property
    def is_folder_of_shards(self) -> bool:
        return self.location.names_folder and not self.store

    @property
    def filename(self) -> str:
        return _plain_filename(self.location, self.options)

    @property
    def shard_suffix(self) -> str:
        """How the names in an output folder end."""
        return self.options.suffix or next(iter(self.format.suffixes), f".{self.format.name}")

    @property
    def advice(self) -> str | None:
        return (
            self.file_format.advice(self.filename)
            if self.chosen_by_name and not self.store
            else None
        )

    @property
    def overwrites(self) -> bool:
        return self.options.overwrite or self.options.append

    @property
    def keys_out(self) -> Location | None:
        return optional_output(self.options.keys_out)

    @property
    def has_stream(self) -> bool:
        """Some of it is written in place, and cannot be taken back."""
        return any(map(is_stream, filter(None, (self.location, self.keys_out))))

    @property
    def scratch(self) -> Path | None:
        """The output's folder has room for temporary files; the usual one may be in memory."""
        path = local_file(self.location)
        return path and next(filter(Path.is_dir, path.parents), None)

    @property
    def key_files(self) -> list[Location]:
        """Where reading will look for keys, if this output turns out to have none of its own."""
        keyless = self.format.keys != "required" and not (self.store or is_stream(self.location))
        return beside(self.location, KEYS) if keyless else []

    @property
    def side_files(self) -> list[Location]:
        """All that it may write or remove beside the output."""
        has_place = not (self.store or is_stream(self.location))
        return self.key_files + (beside(self.location, COLUMNS, META) if has_place else [])

    def key_file(self) -> Location:
        if not (place := self.keys_out or next(iter(self.key_files), None)):
            raise UsageError(
                f"{self.format.name} holds no keys, and {self.name} has no place beside it; "
                "pass --keys-out FILE or --drop-keys"
            )
        return place

    def suited_to(self, source: Container | None, schema: Schema) -> "Target":
        """The target with the format and the names that this table calls for."""
        claimant = self.chosen_by_name and _claimant(self.filename, self.options, source, schema)
        format, options = claimant or self.format, self.options
        kept = kept_names(format, source, schema) if options.keep_names else {}
        asked = {options.key_name, options.vector_name}
        names: dict[str, Any] = {
            option: name
            for option, name in kept.items()
            if not (getattr(options, option) or name in asked)
        }
        if self.store:  # whose existing collections keep their own
            return replace(self, kept_names=names)
        return replace(self, format=format, options=replace(options, **names))

    def with_names_changed(self, before: Schema, after: Schema) -> "Target":
        """A name that `--rename` gave the keys or the vectors counts as asked for."""
        names: dict[str, Any] = {
            option: getattr(after, option)
            for option in ("key_name", "vector_name")
            if getattr(after, option) != getattr(before, option)
        }
        kept = {option: name for option, name in self.kept_names.items() if option not in names}
        return replace(self, options=replace(self.options, **names), kept_names=kept)

    def renamed(self, schema: Schema) -> dict[str, str]:
        """The source's names that give way to the format's own, though none was asked for."""
        has_keys = schema.has_keys and not self.options.drop_keys
        usual = {"vector_name": self.format.vector_name, "key_name": has_keys and KEY_NAME}
        return {
            own: name
            for option, name in reversed(usual.items())
            if name and option in self.format.options and not getattr(self.options, option)
            if (own := getattr(schema, option)) not in (None, name, self.kept_names.get(option))
        }

    @property
    def carries_columns(self) -> bool:
        format = self.format
        homeless = format.columns_in_key_file and self.options.drop_keys
        return format.holds_columns and not homeless

    def numbers_rows(self, schema: Schema) -> bool:
        """Whether the rows get their numbers as keys."""
        labels = self.format.columns_in_key_file and self.carries_columns and schema.columns
        return not schema.has_keys and (self.format.keys == "required" or bool(labels))

    def refuse_dtype(self, dtype: DType | None) -> None:
        if dtype is not None and dtype.name not in self.format.dtypes:
            held = ", ".join(self.format.dtypes)
            raise UsageError(f"{self.format.name} cannot hold --dtype {dtype}; it holds {held}")


def plan_target(location: Location, format_name: str | None, options: WriteOptions) -> Target:
    if options.sync:
        for name in filter(options.__getattribute__, ("append", "drop_keys")):
            raise UsageError(f"--sync and {options.flag(name)} exclude each other")
        options = replace(options, append=True)  # it is one, which also changes and deletes
    if store := plan.store_for(location, format_name, _plain_filename(location, options)):
        plan.refuse_impossible(store, location, options)
        _refuse_framework(store, options)
        return Target(location, store, options, chosen_by_name=False)
    into_folder = location.names_folder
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
        for known in all_formats().values():
            if not known.writable and filename.lower().endswith(known.other_suffixes):
                raise UsageError(
                    f"{known.name} can be read but not written; for {location.name}, choose "
                    "another name, or pass --to FORMAT"
                )
        raise UsageError(
            f"cannot tell a format from the name {location.name}; "
            "pass --to FORMAT ('vecconv formats' lists them)"
        )
    _refuse_framework(format, options)
    layout = next((its for _, its in layouts_in(format.name) if options.framework != "none"), None)
    if isinstance(layout, FolderLayout) and (options.framework or not into_folder):
        if is_folder(location):
            location, into_folder = location.child(layout.filename), False
        elif into_folder and not location.is_remote:
            location, into_folder = Location.output(location.path), False
    target = Target(location, format, options, chosen_by_name=not format_name)
    _refuse_impossible(target)
    if into_folder or options.shard_rows:
        return _in_shards(target)
    refuse_web(location)
    if not (layout and options.overwrite):  # else it depends on the rows, and is asked later
        format.check_output(location)
    key_files = target.key_files if format.keys == "none" else []
    for output in filter(None, (location, target.keys_out, *key_files)):
        check_target(output, target.overwrites)
        if path := local_file(output):
            with os_errors(output.name, "write"):
                path.parent.stat()
    taken = [file.resolved() for file in (location, *beside(location, COLUMNS, META))]
    if target.keys_out is not None and target.keys_out.resolved() in taken:
        raise UsageError("--keys-out must differ from the output and its other side files")
    return target


def _refuse_framework(format: Container, options: WriteOptions) -> None:
    framework = FRAMEWORKS.get(options.framework or "")
    if framework and format.name not in framework.layouts:
        raise UsageError(
            f"--framework {framework.name} does not apply to {format.name}; write to "
            f"{', '.join(framework.layouts)}, or leave --framework out for plain columns"
        )


def _in_shards(target: Target) -> Target:
    options = target.options
    refuse_web(target.location)
    if is_stream(target.location):
        raise UsageError(f"--shard-rows writes files, and {target.name} is a stream")
    if options.append or options.keys_out is not None:
        flag = options.append_flag if options.append else "--keys-out"
        raise UsageError(f"{flag} is for one output file, and this output is in shards")
    if options.shard_rows and target.location.names_folder:
        return replace(target, location=target.location.child("part" + target.shard_suffix))
    return target


def _refuse_impossible(target: Target) -> None:
    format, options = target.format, target.options
    if not format.writable:
        raise UsageError(f"{format.name} can be read but not written")
    options.refuse_unused(format.name, format.options)
    if format.keys != "none" and options.keys_out is not None:
        raise UsageError(f"{format.name} holds its own keys; --keys-out is for keyless formats")
    if format.keys == "required" and options.drop_keys:
        raise UsageError(f"{format.name} needs keys; --drop-keys is for keyless formats")
    if options.append and not format.appendable:
        able = ", ".join(f.name for f in all_formats().values() if f.appendable)
        raise UsageError(
            f"{options.append_flag} does not apply to {format.name}; it does to {able}"
        )
    if options.append and is_stream(target.location):
        raise UsageError(f"{options.append_flag} needs a file, and {target.name} is a stream")
    if options.append and local_file(target.location) is None:
        raise UsageError(f"{options.append_flag} needs a local file, which it can lock")
    if options.verify and target.has_stream:
        raise UsageError("--verify reads the output back, which a stream does not allow")


def _plain_filename(location: Location, options: WriteOptions) -> str:
    name = f"part{options.suffix or ''}" if location.names_folder else location.filename
    return split_compression(name)[0]


def _claimant(
    filename: str, options: WriteOptions, source: Container | None, schema: Schema | None
) -> Format | None:
    formats = formats_for_name(filename)
    return next((f for f in formats if f.claims_output(filename, options, source, schema)), None)
