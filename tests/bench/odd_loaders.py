"""Loaders that misbehave. They have their own module so that a child process can import them."""

import os
import signal
import sys

import vecconv


def right(subject):
    return vecconv.load(subject.path)


def wrong(subject):
    table = right(subject)
    return table.keys, table.vectors + 1


def failing(subject):
    raise ValueError(f"{subject.path} is not to my taste")


def out_of_memory(subject):
    raise MemoryError


def killed(subject):
    os.kill(os.getpid(), signal.SIGKILL)


def importing(subject):
    with subject.path.with_name("log").open("a") as log:
        print("colorsys" in sys.modules, file=log)
    import colorsys  # noqa: F401

    return right(subject)
