"""Off-policy evaluation: what policies would earn, from logged episodes alone."""
