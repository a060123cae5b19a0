"""Sample tables, exact answers and small checks that many tests share."""

import os
import re
import subprocess
import sys
import warnings
from contextlib import contextmanager, suppress
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

import vecconv
from vecconv.core.notes import Notes

KEYS = ["oak", "élm", "山"]
VALUES = np.array([[0.5, -1.25, 2.0], [1.5, 0.25, -0.75], [-2.5, 3.0, 0.125]], np.float32)
ROWS = "oak 0.5 -1.25 2.0\nélm 1.5 0.25 -0.75\n山 -2.5 3.0 0.125\n"
WORD2VEC = "3 3\n" + ROWS
VECCONV = [sys.executable, "-m", "vecconv"]

posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="needs POSIX links, signals, terminals or files"
)


def random_table(rows, dim, seed=0):
    vectors = np.random.default_rng(seed).standard_normal((rows, dim), dtype=np.float32)
    return [f"词{row}" for row in range(rows)], vectors


def assert_table(table, keys=KEYS, values=VALUES):
    """The same keys, type and bits."""
    assert (None if table.keys is None else list(table.keys)) == keys
    found, wanted = np.asarray(table.vectors), np.asarray(values)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


def refusal(action, *arguments, **options):
    """The message of the error that the action must raise, less the test's own folder."""
    with pytest.raises(vecconv.VecconvError) as caught:
        action(*arguments, **options)
    message = str(caught.value)
    for argument in arguments:
        if hasattr(argument, "parent"):
            message = message.replace(f"{argument.parent}{os.sep}", "")
            message = message.replace(f"{argument.name}{os.sep}", f"{argument.name}/")
    return message


def refuses(pattern):
    return pytest.raises(vecconv.VecconvError, match=pattern)


def warns(pattern):
    return pytest.warns(vecconv.VecconvWarning, match=pattern)


@contextmanager
def remarks(pattern):
    """The block must put a line like this in its summary."""
    with mock.patch.object(Notes, "remark", autospec=True, side_effect=Notes.remark) as remark:
        yield
    made = [call.args[1] for call in remark.call_args_list]
    assert any(re.search(pattern, line) for line in made), made


@contextmanager
def our_warnings():
    """A list of them. Others, as of an earlier test's sockets, may come at any moment."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", vecconv.VecconvWarning)
        yield said


@contextmanager
def any_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", vecconv.VecconvWarning)
        yield


def command(*arguments, **options):
    """Run vecconv in a process of its own."""
    return subprocess.run([*VECCONV, *map(str, arguments)], capture_output=True, **options)


def read_terminal(descriptor):
    """All that was shown on a pseudo-terminal, until its other side closed."""
    shown = b""
    with suppress(OSError):  # how a terminal says so
        while more := os.read(descriptor, 65536):
            shown += more
    return shown


def vecconv_after(setup):
    """A command line that runs `setup` first. `preexec_fn` can deadlock where there are threads."""
    return [sys.executable, "-c", f"{setup}\nfrom vecconv.cli.main import main\nmain()"]


def exact_float32(text):
    """The bits of the nearest float32 (ties to even), by rational arithmetic; None on overflow."""
    value = abs(Fraction(text))
    exponent = value.numerator.bit_length() - value.denominator.bit_length() if value else -200
    exponent = max(exponent - (value < Fraction(2) ** exponent), -126)
    bits = ((exponent + 126) << 23) + round(value / Fraction(2) ** (exponent - 23))
    return None if bits >= 0x7F800000 else bits | text.startswith("-") << 31
