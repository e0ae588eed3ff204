"""Networks as pure functions of a flat dict of tensors.

Every function takes `xp`: training passes `jax.numpy`, and a loaded agent passes NumPy, so acting
needs no compilation. Q-values are laid out [B, A, V, K]: observations, actions, outputs (M
objectives, or 1 utility) and weights. K comes last because it is the long axis that vectorises.
"""
