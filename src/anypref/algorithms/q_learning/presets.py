"""The settings of Yang's thesis, as printed."""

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


def thesis(scalar_loss: str) -> dict[str, Layer]:
    return {
        "careful": CAREFUL,
        "paper": _THESIS | {"loss.scalar": scalar_loss},
        "paper/deep-sea-treasure": {"episodes": 2000},
        "paper/deep-sea-treasure-v0": {"episodes": 2000},
        "paper/restaurant-dialogue": {  # 113 million parameters: for GPUs only
            "device": "gpu",
            "episodes": 3000,
            "gamma": 0.999,
            "network.conditioned": (16, 32, 32),
            "update.batch": 64,
            "update.every": 8,  # about once a dialogue
            "target.every": 50,
            "replay.capacity": 1000,
            "exploration.warmup": 640,
        },
    }
