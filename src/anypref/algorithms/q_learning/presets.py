"""The settings of Yang's thesis: as printed, and as in the code that he released."""

from anypref.algorithms.off_policy.algorithm import CAREFUL, PLAIN_DQN
from anypref.config.resolve import Layer

_THESIS: Layer = PLAIN_DQN | {
    "episodes": 5000,
    "network.conditioning": "joined",
    "network.hidden": (),
    "network.conditioned": (16, 32, 64, 32),
    "network.relative": True,
    "update.weights": 32,
    "update.groups": 1,
    "target.double": True,
    "target.margin": 0.0,
    "loss.homotopy": 1.0,
    "loss.path": "exponential",
    "replay.capacity": 4000,
    "replay.priority": 1.0,
    "replay.correction": 0.0,
    "exploration.start": 0.5,
    "exploration.end": 0.0,
    "exploration.share": 1.0,
}
_AUTHOR: Layer = _THESIS | {
    "network.output_gain": 10.0,
    "update.batch": 256,
    "update.clamp": 1.0,
    "target.envelope": False,
    "loss.vector": "mean squared",
    "replay.refresh": False,
    "exploration.end": 0.05,
    "exploration.warmup": 256,
}
_DIALOGUE: Layer = {  # 113 million parameters: for GPUs only
    "device": "gpu",
    "episodes": 3000,
    "gamma": 0.999,
    "network.conditioned": (16, 32, 32),
    "update.batch": 64,
    "update.every": 8,  # about once a dialogue
    "target.every": 50,
    "replay.capacity": 1000,
    "exploration.warmup": 640,
}
_TASKS: dict[str, Layer] = {
    "deep-sea-treasure": {"episodes": 2000},
    "deep-sea-treasure-v0": {"episodes": 2000},
    "restaurant-dialogue": _DIALOGUE,
}


def thesis(printed_loss: str, released_loss: str) -> dict[str, Layer]:
    """The presets, given the loss on the error of the utility in each."""
    presets = {
        "paper": _THESIS | {"loss.scalar": printed_loss},
        "author": _AUTHOR | {"loss.scalar": released_loss},
    }
    by_task = {f"{name}/{task}": layer for name in presets for task, layer in _TASKS.items()}
    return {"careful": CAREFUL} | presets | by_task
