"""Replay memory as arrays that a compiled loop carries."""
