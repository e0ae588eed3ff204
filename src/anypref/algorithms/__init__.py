"""Algorithms, and all that a user's own one is written with. Importing this needs no JAX."""

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Algorithm, Facts, Problem
from anypref.algorithms.learner import Clock, Decision, Learner, State, Status, Trajectory
from anypref.components.policy_type import PolicyType
from anypref.config.schema import Settings

__all__ = [
    "Algorithm",
    "Clock",
    "Decision",
    "Facts",
    "Learner",
    "Model",
    "PolicyType",
    "Problem",
    "Settings",
    "State",
    "Status",
    "Trajectory",
]
