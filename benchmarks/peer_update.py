"""Time the update of morl-baselines' Envelope, with batch 32 and 32 weights.

Runs in the peer's own environment. The last line of output is five times, in milliseconds.
"""

import timeit

import mo_gymnasium
from morl_baselines.multi_policy.envelope.envelope import Envelope

env = mo_gymnasium.make("fruit-tree-v0", depth=7)
agent = Envelope(env, batch_size=32, num_sample_w=32, learning_starts=200, log=False, device="cpu")
agent.train(total_timesteps=202)
print(*(100 * seconds for seconds in timeit.repeat(agent.update, number=10, repeat=5)))
