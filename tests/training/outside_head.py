"""Heads as a researcher would write them, with nothing from heagg."""

import torch
from torch import nn


class Product(nn.Module):
    def __init__(self, dimension, bits=1024):
        super().__init__()
        self.dimension, self.bits = dimension, bits
        self.left = nn.Linear(dimension, bits)
        self.right = nn.Linear(dimension, bits)

    def lift(self, descriptors):
        return self.left(descriptors) * self.right(descriptors)

    def pool(self, features):
        return features.sum(dim=1)


class WrongWidth(Product):
    def pool(self, features):
        return features.sum(dim=1)[:, 1:]


class NoPool(nn.Module):
    dimension = bits = 128

    def lift(self, descriptors):
        return descriptors


class Branching(Product):
    def lift(self, descriptors):
        return super().lift(descriptors if descriptors.sum() > 0 else torch.neg(descriptors))
