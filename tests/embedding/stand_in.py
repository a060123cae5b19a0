"""A model that needs no library: each text seeds its own vector."""

import hashlib

import numpy as np

from vecconv.core.errors import VecconvError
from vecconv.embedding.model import Model


def vectors_of(texts, name="own/tiny"):
    seeds = (list(hashlib.sha256(f"{name} {text}".encode()).digest()) for text in texts)
    return np.array([np.random.default_rng(s).standard_normal(16, np.float32) for s in seeds])


class StandIn(Model):
    version, dim = "1", 16

    def __init__(self, name):
        self.name, self.sent, self.fails_after = name, [], None

    def embed(self, texts, prompt, *, are_queries=False):
        if self.fails_after is not None and len(self.sent) >= self.fails_after:
            raise VecconvError("the model broke")
        self.sent += [prompt + text for text in texts]
        return vectors_of([prompt + text for text in texts], self.name)

    def too_long(self, texts, prompt):
        return [len(text) > 100 for text in texts]
