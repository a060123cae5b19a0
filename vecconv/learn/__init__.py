"""A small training library on NumPy: autograd, layers, losses and optimisers."""

from vecconv.learn.autograd import Tensor, no_grad
from vecconv.learn.layers import Layer, Linear, ReLU, Sequential, Sigmoid, Tanh, kaiming, xavier
from vecconv.learn.losses import cross_entropy, mse
from vecconv.learn.optimisers import SGD, Adam, Momentum, Optimiser
from vecconv.learn.training import train_epoch

__all__ = [
    "SGD",
    "Adam",
    "Layer",
    "Linear",
    "Momentum",
    "Optimiser",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Tanh",
    "Tensor",
    "cross_entropy",
    "kaiming",
    "mse",
    "no_grad",
    "train_epoch",
    "xavier",
]
