"""Write every float32 as text and read it back, and hold halfway cases against C's strtof.

    python scripts/check_all_floats.py [KERNEL...] [--every N]

All 2^32 values take minutes on a native kernel and hours on the portable one. The exit status is
1 if any value goes wrong.
"""

import argparse
import ctypes
import sys
from decimal import Context, Decimal

import numpy as np

from vecconv.kernels import active
from vecconv.kernels.interface import print_room

KERNELS = ("avx512", "avx2", "neon", "plain", "portable")
BLOCK = 1 << 16
QUIET_NAN, SIGN = 0x7FC00000, 0x80000000


def wrong_round_trips(every: int) -> int:
    frame, back, wrong = (b"",), np.empty(BLOCK, np.float32), 0
    text = memoryview(bytearray(print_room(back, frame, frame)))
    for start in range(0, 1 << 32, BLOCK * every):
        bits = np.arange(start, min(start + BLOCK * every, 1 << 32), every).astype(np.uint32)
        values, found = bits.view(np.float32), back[: len(bits)]
        size = active.kernel.print_rows(values[None], frame, frame, b" ", text)
        parsed = active.kernel.parse_values(text[:size], found, b" ", b".", True)
        # Text keeps a NaN's sign, and no payload.
        wanted = np.where(np.isnan(values), bits & SIGN | QUIET_NAN, bits)
        wrong += np.count_nonzero(found.view(np.uint32) != wanted) if parsed else len(bits)
    return wrong


def wrong_halfway_cases(count: int) -> int:
    """Each point halfway between two floats, and the closest decimals of 9 to 40 digits."""
    strtof = ctypes.CDLL(None).strtof
    strtof.restype, strtof.argtypes = ctypes.c_float, (ctypes.c_char_p, ctypes.c_void_p)
    random = np.random.default_rng(0)
    anywhere = random.integers(0, 0x7F7FFFFF, count // 2, np.uint32).view(np.float32)
    low = np.concatenate([anywhere, random.random(count // 2, np.float32)])
    halves = (low.astype(np.float64) + np.nextafter(low, np.float32(np.inf))) / 2
    exact, wrong = list(map(Decimal.from_float, halves.tolist())), 0
    for digits in (9, 13, 14, 17, 19, 26, 40, 120):
        for rounding in ("ROUND_FLOOR", "ROUND_CEILING"):
            rounded = map(Context(digits, rounding).plus, exact)
            tokens = [str(number).encode() for number in rounded]
            wanted = np.array([strtof(token, None) for token in tokens], np.float32)
            # Apart, because the length of a list's tokens chooses its path.
            for part in (slice(count // 2), slice(count // 2, None)):
                found = np.empty_like(wanted[part])
                parsed = active.kernel.parse_values(b" ".join(tokens[part]), found, b" ", b".")
                wrong += np.count_nonzero(found != wanted[part]) if parsed else len(found)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kernels", metavar="KERNEL", nargs="*", default=KERNELS)
    parser.add_argument("--every", type=int, default=1, help="try only every Nth value")
    parser.add_argument("--halfway", type=int, default=200_000, help="how many halfway points")
    given = parser.parse_args()
    failed = False
    for name in given.kernels:
        if active.select(name) != name:
            print(f"{name}: not on this machine")
            continue
        halfway, trips = wrong_halfway_cases(given.halfway), wrong_round_trips(given.every)
        print(f"{name}: {halfway} wrong near halfway, {trips} wrong round trips", flush=True)
        failed |= bool(halfway or trips)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
