"""What Q-learning and the actor-critic share: replay, exploration, target networks and guides."""

from anypref.algorithms.off_policy.cautious import CautiousQNetwork

__all__ = ["CautiousQNetwork"]  # defined on import, because saved agents name it
