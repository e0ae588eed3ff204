"""`envelope` and `naive` with the same updates, at a fifth of the cost on the fruit tree.

A batch of 256 holds each of the tree's inner nodes many times, so the network runs once for each
node, and every row takes its node's values.
"""

import copy

import numpy as np

from anypref.algorithms import q_learning
from anypref.algorithms.q_learning.update import QUpdate
from anypref.components.networks.qnetwork import QNetwork
from anypref.spec import Observation


class ByNode(QNetwork):
    def __call__(self, tensors, observation, weights, xp):
        depth = int(self.encoder.high[0])
        nodes = np.float32([(row, place) for row in range(depth) for place in range(2**row)])
        if xp is np or len(observation.vector) < len(nodes) / 2:
            return super().__call__(tensors, observation, weights, xp)
        values = super().__call__(tensors, Observation(nodes, (), None), weights, xp)
        row, place = observation.vector.astype(int).T
        # A leaf ends the episode, so nothing reads the values that it gets.
        return values[xp.minimum(2**row - 1 + place, len(nodes) - 1)]


def update(self, network, settings):
    network = copy.copy(network)
    network.__class__ = ByNode
    return QUpdate(network, settings)


class Envelope(q_learning.Envelope):
    update = update


class Naive(q_learning.Naive):
    update = update
