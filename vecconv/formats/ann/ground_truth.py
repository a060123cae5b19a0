"""A nearest-neighbour benchmark's ground truth: an ibin of ids, then as many float32 distances."""

from dataclasses import replace

from vecconv.core.batch import Array
from vecconv.core.errors import UsageError, show
from vecconv.core.options import ReadOptions
from vecconv.core.source import Source
from vecconv.formats.ann.typed_by_name import SAMPLE_BYTES, are_usual_floats, known_size, words
from vecconv.formats.support.dense.layout import Dense, little_endian

_EXPONENT = 0x7F800000


def is_ground_truth(source: Source, ids: Dense, is_ibin: bool) -> bool:
    """False for a long stream, whose size is not known yet. `is_ibin`: so named, or read so."""
    if known_size(source, SAMPLE_BYTES) != 2 * ids.end - ids.offset:
        return False
    first = words(source.peek(min(ids.end, SAMPLE_BYTES))[ids.offset :])
    distances = words(source.read(ids.end, SAMPLE_BYTES))
    plausible = _may_be_distances if is_ibin else are_usual_floats
    return plausible(distances) and not are_usual_floats(first)


def _may_be_distances(sample: Array) -> bool:
    """They are all 0 where each query is a row, and not finite where a neighbour is lacking."""
    finite = sample[sample & _EXPONENT != _EXPONENT]
    return bool(finite.size) and (not finite.any() or are_usual_floats(finite))


def asked_part(source: Source, ids: Dense, options: ReadOptions) -> Dense:
    """The layout of the ids, or of the distances if `--vector` asks for those."""

    def are_distances(size: int, surplus: bytes) -> bool:
        found = size == 2 * ids.end - ids.offset and _may_be_distances(words(surplus))
        if found and options.vector != "ids":
            raise source.error(
                "it has neighbour ids and then their distances; pass --vector ids or distances"
            )
        return found

    if options.vector is not None and options.vector != "ids":
        may_be = known_size(source, SAMPLE_BYTES) is None or is_ground_truth(source, ids, True)
        if may_be and options.vector == "distances":
            return Dense(ids.end, ids.rows, ids.dim, little_endian("float32"), after=0)
        if options.refuses_unused:
            raise UsageError(
                f"--vector {show(options.vector)} does not apply to {source.name}; in ibin, it "
                "can only name the 'ids' or the 'distances' of a ground truth"
            )
    return replace(ids, is_known_surplus=are_distances)
