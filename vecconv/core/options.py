"""Every option, once: a field here is a keyword argument, a flag and a line of help."""

import codecs
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from vecconv.core.errors import UsageError, suggest
from vecconv.core.limits import MAX_THREADS
from vecconv.core.location import PathOrUrl
from vecconv.core.option_types import as_declared

PathsOrUrls = PathOrUrl | Sequence[PathOrUrl]
"""A file, a folder, a glob or a URL, or several of them."""
Names = str | Iterable[str]
T = TypeVar("T")

_ALL = "*"


def option(
    default: T,
    help: str,
    *,
    flag: str | None = None,
    metavar: str | None = None,
    choices: tuple[str, ...] = (),
    lowest: int | None = None,
    per_format: bool | str = False,
) -> T:
    """An option. If `per_format`, only a format that lists it, or the option named, takes it."""
    facts = {"help": help, "flag": flag, "metavar": metavar, "choices": choices, "lowest": lowest}
    return field(default=default, metadata={**facts, "per_format": per_format})


_fields_of: Callable[[Any], tuple[Any, ...]] = cache(fields)


@dataclass(frozen=True)
class Options:
    refuses_unused: ClassVar[bool] = True

    def __post_init__(self) -> None:
        for spec in _fields_of(type(self)):
            if (value := getattr(self, spec.name)) is spec.default:
                continue
            facts = spec.metadata
            if facts["choices"] and not (isinstance(value, str) and value in facts["choices"]):
                hint = suggest(str(value), facts["choices"])
                raise UsageError(f"{self.flag(spec.name)} cannot be {value!r}; {hint}")
            object.__setattr__(self, spec.name, value := as_declared(spec.name, value, spec.type))
            if (lowest := facts["lowest"]) is not None and value is not None and value < lowest:
                raise UsageError(f"{self.flag(spec.name)} must be a whole number from {lowest} up")

    @classmethod
    def flag(cls, name: str) -> str:
        declared = cls.__dataclass_fields__[name].metadata["flag"]
        return str(declared or "--" + name.replace("_", "-"))

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> Self:
        """Build from the keyword arguments that belong here, removing them from `keywords`."""
        names = [spec.name for spec in _fields_of(cls) if spec.name in keywords]
        return cls(**{name: keywords.pop(name) for name in names})

    def _refuse_without(self, needed: str, *names: str) -> None:
        """These options mean nothing without that one, which is not given."""
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise UsageError(f"{self.flag(name)} applies to {needed}, which is not given")

    def refuse_unused(self, format_name: str, understood: frozenset[str]) -> None:
        for spec in _fields_of(type(self)) if self.refuses_unused else ():
            if (
                not (needs := spec.metadata["per_format"])
                or getattr(self, spec.name) == spec.default
            ):
                continue
            if (spec.name if needs is True else needs) not in understood:
                raise UsageError(f"{self.flag(spec.name)} does not apply to {format_name}")


@dataclass(frozen=True)
class ProgressOptions(Options):
    """For Python only: a command shows its progress where stderr is a terminal."""

    progress: bool = option(True, "Show how far a long call is, on a terminal or in a notebook.")


@dataclass(frozen=True)
class ReadOptions(Options):
    needs_vectors: ClassVar[bool] = True
    needs_keys: ClassVar[bool] = True
    encoding: str = option("utf-8", "Encoding of the input's text or keys.", metavar="NAME")
    encoding_errors: str = option(
        "strict", "For bytes that do not decode: strict, replace, ignore...", metavar="HOW"
    )
    key: str | None = option(
        None, "The column, JSON path or array that has the keys.", metavar="NAME", per_format=True
    )
    vector: str | None = option(
        None,
        "The column, JSON path, tensor, array or dataset that has the vectors.",
        metavar="NAME",
        per_format=True,
    )
    text: str | None = option(
        None, "The column or JSON path that has each row's text.", metavar="NAME", per_format="key"
    )
    keep: Names | None = option(
        None, "Carry only these other columns; '*,meta.page' adds one to the rest.", metavar="A,B"
    )
    member: str | None = option(
        None, "Which file of a zip or a tar, or sheet of a workbook, to read.", metavar="NAME"
    )
    keys_file: PathOrUrl | None = option(
        None, "Keys for a keyless input: a line each, vocab.json or tokenizer.json.", metavar="FILE"
    )
    ignore_count: bool = option(False, "Accept fewer rows than the header promises.")
    on_bad_row: str = option(
        "error", "Stop at a damaged row, or leave it out.", choices=("error", "skip")
    )
    has_header: bool | None = option(
        None,
        "Whether line 1 is a header, where that cannot be told.",
        flag="--has-header/--no-has-header",
    )
    dtype: Any = option(
        None,
        "Type of the values: float64, float32, float16, bfloat16 or, for an output, int8.",
        metavar="TYPE",
    )
    limit: int | None = option(None, "Read only the first N rows.", metavar="N", lowest=0)
    threads: int | None = option(None, "Workers (default: all cores).", metavar="N", lowest=1)
    bytes_as: Any = option(
        None,
        "Type of vectors stored as bytes, base64 or hex: float16, bfloat16, int8, '>f4'...",
        metavar="TYPE",
        per_format=True,
    )
    width: int | None = option(
        None, "Values in a row: of a raw file, or where rows differ.", metavar="N", lowest=1
    )
    subwords: bool = option(
        False, "Compose unknown words from a fastText model's n-grams.", per_format=True
    )
    collection: str | None = option(
        None,
        "Which table or collection of a database to read; a glob such as '*' converts many.",
        metavar="NAME",
        per_format=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.keep, str | None):
            object.__setattr__(self, "keep", names := list(self.keep))
            if not all(isinstance(name, str) for name in names):
                raise UsageError("keep takes the names of columns, as text")
        try:
            "a".encode(self.encoding, "replace")
            with suppress(UnicodeDecodeError):
                b"\xff".decode("utf-8", self.encoding_errors)
        except (LookupError, TypeError, UnicodeError) as error:
            raise UsageError(f"{error}; check --encoding and --encoding-errors") from None

    @property
    def kept_columns(self) -> list[str] | None:
        """The only columns to carry, or None if the usual ones all stay."""
        return None if self.keep is None or _ALL in self._keep_list else self._keep_list

    @property
    def named_columns(self) -> list[str]:
        return [name for name in self._keep_list if name != _ALL]

    @property
    def _keep_list(self) -> list[str]:
        if isinstance(self.keep, str):
            return [name for name in self.keep.split(",") if name]
        return list(self.keep or ())

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def workers(self) -> int:
        affinity = getattr(os, "sched_getaffinity", None)
        cores = len(affinity(0)) if affinity else os.cpu_count() or 1
        return min(self.threads or cores, MAX_THREADS)


@dataclass(frozen=True)
class SharedReadOptions(ReadOptions):
    """For two inputs of any formats: each takes the options that it can use."""

    refuses_unused = False


@dataclass(frozen=True)
class PlainReadOptions(SharedReadOptions):
    """For a table that need not have vectors. Its rows have a width of 0, and only columns."""

    needs_vectors = needs_keys = False


@dataclass(frozen=True)
class TextReadOptions(PlainReadOptions):
    """For a table whose texts are to be embedded. It has keys by the usual rule."""

    needs_keys = refuses_unused = True

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        return cls(**vars(options))


@dataclass(frozen=True)
class WriteOptions(Options):
    overwrite: bool = option(False, "Replace an existing output or collection.", flag="--force")
    append: bool = option(False, "Add the rows to those of an existing vecl file or collection.")
    sync: bool = option(
        False, "Make a vecl file or collection equal to the source, writing only what differs."
    )
    verify: bool = option(False, "Read the output back, and keep it only if it is the same.")
    shard_rows: int | None = option(
        None, "Split the output into numbered files of N rows.", metavar="N", lowest=1
    )
    suffix: str | None = option(
        None, "For OUT/: how the files' names end, as in .vec.gz.", metavar="SUFFIX"
    )
    meta: Mapping[str, str] | list[str] | None = option(
        None, "Metadata to store, as in model=glove-840B; may be repeated.", metavar="NAME=VALUE"
    )
    header: bool | None = option(
        None,
        "Write the 'N D' line of jsonl, json or matrix (default: only of matrix).",
        flag="--header/--no-header",
        per_format=True,
    )
    on_bad_key: str = option(
        "error",
        "What to do with a key that the output cannot hold.",
        choices=("error", "replace", "skip"),
    )
    keys_out: PathOrUrl | None = option(
        None, "Where a keyless output's keys go (default: OUT.keys.txt).", metavar="FILE"
    )
    drop_keys: bool = option(False, "Write no key file beside a keyless output.")
    drop_meta: bool = option(
        False, "Do without OUT.meta.json, or metadata that a table has no place for."
    )
    allow_loss: bool = option(
        False, "Change the cells that the output cannot hold, as NaN to null."
    )
    key_name: str | None = option(
        None,
        "Name of the key column (default: the source's, or id).",
        metavar="NAME",
        per_format=True,
    )
    vector_name: str | None = option(
        None,
        "Name of the vector column, tensor or dataset (default: the source's, or embedding).",
        metavar="NAME",
        per_format=True,
    )
    spreadsheet_safe: bool | None = option(
        None,
        "In CSV, guard text that a spreadsheet would run as a formula (default: in a file).",
        flag="--spreadsheet-safe/--no-spreadsheet-safe",
        per_format=True,
    )
    keep_names: bool = option(
        True,
        "Call the keys, the vectors and a collection what the source does.",
        flag="--keep-names/--no-keep-names",
    )
    fixed_size: bool = option(
        False, "In Parquet and Arrow, store the vectors as fixed-size lists.", per_format=True
    )
    collection_name: str | None = option(
        None,
        "The table or collection to write in a database (default: the source's, or embeddings).",
        metavar="NAME",
        per_format=True,
    )
    metric: str | None = option(
        None,
        "What the output is searched by (default: the source's).",
        choices=("cosine", "dot", "l2"),
    )
    framework: str | None = option(
        None,
        "Lay out the output for this framework (default: the output's or the source's, if any).",
        choices=("langchain", "llamaindex", "none"),
    )
    index: str | None = option(
        None,
        "The index to build. FAISS: HNSW32, IVF1024,PQ48... (default: Flat). PostgreSQL: hnsw or "
        "none (default: the source's).",
        metavar="FACTORY",
        per_format=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.keys_out is not None and self.drop_keys:
            raise UsageError("--keys-out and --drop-keys exclude each other")
        if self.meta and self.drop_meta:
            raise UsageError("--meta and --drop-meta exclude each other")
        object.__setattr__(self, "meta", as_pairs(self.meta, "--meta", "NAME=VALUE") or None)

    @property
    def append_flag(self) -> str:
        return "--sync" if self.sync else "--append"

    @property
    def metadata(self) -> dict[str, str]:
        return as_pairs(self.meta, "--meta", "NAME=VALUE")


def as_pairs(given: Any, flag: str, form: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [given] if isinstance(given, str) else given or ()
        pairs = [tuple(str(text).split("=", 1)) for text in texts]
    for pair in pairs:
        if len(pair) != 2 or not pair[0] or not all(isinstance(part, str) for part in pair):
            raise UsageError(f"{flag} takes {form}, both text; found {pair!r}")
    return dict(pairs)
