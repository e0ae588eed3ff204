"""What Q-learning and the actor-critic share: replay, exploration, target networks and guides."""
