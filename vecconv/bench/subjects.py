"""The files to be timed, and what a loader may be told about each."""

from dataclasses import dataclass, replace
from pathlib import Path

from vecconv.analysis.inspection import run_inspection
from vecconv.core.context import Context
from vecconv.core.errors import VecconvError, os_errors
from vecconv.core.format import Fit
from vecconv.core.location import Location
from vecconv.core.notes import Notes
from vecconv.core.options import ReadOptions
from vecconv.formats.detect import choose_reader
from vecconv.reading.inputs import Inputs
from vecconv.reading.open import open_inputs
from vecconv.streams.inputs import open_source


@dataclass(frozen=True)
class Subject:
    path: Path
    format: str
    size: int
    rows: int | None = None
    """None where it takes a long scan to tell."""
    dim: int | None = None
    """None for a file that is damaged near its start."""
    has_keys: bool = False
    has_header: bool = False
    plain: bool = False
    """Not compressed, so other loaders can open it."""
    spaced: bool = False
    """The first row has single spaces between its values, and no other separator."""
    key_name: str | None = None
    vector_name: str | None = None
    """Set if each row's vector is one field of its own, and not a nested one."""


@dataclass(frozen=True)
class FoundSubjects:
    subjects: list[Subject]
    passed_over: list[str]
    """A file's name and the reason."""


def survey(folder: Path) -> FoundSubjects:
    with os_errors(str(folder), "list"):
        paths = sorted(folder.iterdir()) if folder.exists() else []
    found = FoundSubjects([], [])
    for path in paths:
        if not path.is_file():
            found.passed_over.append(f"{path}: not a file")
        elif path.name.endswith(".keys.txt"):
            found.passed_over.append(f"{path}: a key file")
        else:
            try:
                found.subjects.append(examine(path))
            except VecconvError as error:
                found.passed_over.append(str(error))
    return found


def examine(path: Path) -> Subject:
    """Raises VecconvError for a file that is not embeddings."""
    options, quiet = ReadOptions(), Notes(str(path), quiet=True)
    try:
        found = run_inspection(path, None, options)
    except VecconvError:
        # Damaged embeddings still get a row, in which their loaders fail.
        with open_source(Location.input(path), quiet) as source:
            format = choose_reader(source, options)
            if format.sniff(source, options) >= Fit.LIKELY:
                return Subject(path, format.name, path.stat().st_size)
        raise
    with Context(quiet) as context:
        opened = open_inputs(Inputs.of_file(Location.input(path), None, options), context)
        name = opened.schema.vector_name
        subject = Subject(
            path,
            found.format,
            path.stat().st_size,
            rows=None if found.rows_from == "estimate" else found.rows,
            dim=found.dim,
            has_keys=found.has_keys,
            has_header=opened.schema.rows is not None,
            plain=not opened.origin.is_unpacked,
            key_name=opened.schema.key_name,
            vector_name=name
            if name and "." not in name and not opened.schema.vector_columns
            else None,
        )
    return replace(subject, spaced=_is_spaced(subject, found.dim))


def _is_spaced(subject: Subject, dim: int) -> bool:
    with subject.path.open("rb") as file:
        lines = [file.readline(4096 + 32 * dim) for _ in range(1 + subject.has_header)]
    values = lines[-1].rstrip()
    if subject.format != "matrix":
        values = values.partition(b"\t" if subject.format == "tab-text" else b" ")[2]
    return values.count(b" ") == dim - 1 and not any(mark in values for mark in b"\t,;")
