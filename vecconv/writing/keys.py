"""Keys that the target cannot hold, and keys on their way to a key file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from vecconv.core.batch import Batch
from vecconv.core.errors import show
from vecconv.core.format import KeyRule
from vecconv.core.limits import MAX_KEY_BYTES
from vecconv.core.notes import Notes
from vecconv.core.reading import Reading
from vecconv.formats.support.label_files import label_header, label_lines
from vecconv.reading.health import watch_duplicates
from vecconv.streams.outputs import Output

ONE_KEY_A_LINE = KeyRule(re.compile(r"[\r\n]"), "a line break")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class KeyCheck:
    rule: KeyRule | None
    holder: str
    on_bad_key: str
    notes: Notes
    is_part: bool = False

    def over(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        good = self._good(batches)
        # Replacing characters can make two keys one.
        return watch_duplicates(good, self.notes) if self.on_bad_key == "replace" else good

    def _good(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        given = kept = 0
        for batch in batches:
            given += len(batch)
            batch = batch if self._all_good(batch.keys or []) else self._repair(batch)
            if len(batch):
                kept += len(batch)
                yield batch
        if given and not kept and not self.is_part:
            raise self.notes.error(
                f"{self.holder} can hold none of the keys, so skipping leaves no rows; "
                "pass --on-bad-key replace, or choose another format"
            )

    def _all_good(self, keys: list[str]) -> bool:
        try:
            size = len("".join(keys).encode())
        except UnicodeError:
            return False
        if size > MAX_KEY_BYTES and 4 * max(map(len, keys)) > MAX_KEY_BYTES:
            return False
        return not (self.rule and any(map(self.rule.forbidden.search, keys)))

    def _fault(self, key: str) -> str | None:
        if _SURROGATE.search(key):
            return "bytes or surrogates that UTF-8 cannot encode"
        if len(key.encode()) > MAX_KEY_BYTES:
            return f"more than {MAX_KEY_BYTES:,} bytes"
        return self.rule.reason if self.rule and self.rule.forbidden.search(key) else None

    def _repair(self, batch: Batch) -> Batch:
        keys, kept = list(batch.keys or ()), []
        for index, key in enumerate(keys):
            if fault := self._fault(key):
                place = batch.place(index)
                if self.on_bad_key == "error":
                    raise self.notes.error(
                        f"{self.holder} cannot hold a key with {fault}; "
                        "pass --on-bad-key replace or skip, or choose another format",
                        place,
                    )
                if self.on_bad_key == "skip":
                    self.notes.tally("rows skipped for their keys", place, remark=True)
                    continue
                key = _SURROGATE.sub("\ufffd", key)
                key = self.rule.forbidden.sub("_", key) if self.rule else key
                keys[index] = key.encode()[:MAX_KEY_BYTES].decode(errors="ignore")
                self.notes.tally("keys replaced", f"{place}, now {show(keys[index])}", remark=True)
            kept.append(index)
        return replace(batch, keys=keys).take(kept)


def without_keys(reading: Reading) -> Reading:
    return reading.with_batches((replace(b, keys=None) for b in reading.batches), has_keys=False)


def into_key_file(reading: Reading, output: Output, labels: bool, notes: Notes) -> Reading:
    """The rows without their keys, which go to `output`. With `labels`, so do the columns."""
    labels = labels and bool(reading.schema.columns)

    def write(lines: list[str], at_start: bool) -> None:
        # Reading drops one BOM, which must not be the key's own.
        guard = "\ufeff" if at_start and lines[0].startswith("\ufeff") else ""
        try:
            output.write((guard + "\n".join(lines) + "\n").encode())
        except UnicodeError:
            raise notes.error("a label is not valid Unicode; leave it out with --keep") from None

    def batches() -> Iterator[Batch]:
        if labels:
            write([label_header(reading.schema)], at_start=True)
        for number, batch in enumerate(filter(len, reading.batches), labels):
            write(label_lines(batch, notes) if labels else batch.keys or [], number == 0)
            yield replace(batch, columns={}) if labels else batch

    columns = () if labels else reading.schema.columns
    return without_keys(reading.with_batches(batches(), columns=columns))
