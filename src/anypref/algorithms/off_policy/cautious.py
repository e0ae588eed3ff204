"""A Q-network whose policies can also keep to what its log usually did."""

import math
from collections.abc import Callable

import numpy as np

from anypref.components.networks.qnetwork import QNetwork
from anypref.components.policy_type import Tensors
from anypref.components.trees import under
from anypref.spaces import Array
from anypref.spec import Observation

CAUTIOUS = -1  # the rule in such a policy's condition
USUAL = 0.5  # its actions are at least this likely in the log, relative to the likeliest


class CautiousQNetwork(QNetwork):
    """Where a log can't vouch for bolder policies, these are left to fall back on."""

    name, repeats = "cautious-q-network", "calls"

    def act(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        return self._either(super().act, tensors, observation, conditions)

    def predict(self, tensors: Tensors, observation: Observation, conditions: Array) -> Array:
        return self._either(super().predict, tensors, observation, conditions)

    def _either(
        self, function: Callable, tensors: Tensors, observation: Observation, conditions: Array
    ) -> Array:
        bold, cautious = function(tensors, observation, conditions), conditions[..., -1] < 0
        # Flags that are being traced can't be read, so any of them may be set.
        if self.support is None or (isinstance(cautious, np.ndarray) and not cautious.any()):
            return bold
        logits = self.support.logits(tensors | under("support.", tensors), observation, np)
        usual = logits >= logits.max(axis=1, keepdims=True) + math.log(USUAL)
        kept = function(tensors, observation._replace(mask=usual), conditions)
        return np.where(cautious if bold.ndim == 2 else cautious[..., None], kept, bold)
