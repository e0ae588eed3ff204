"""The algorithms: what each network is, its tuned defaults, and its presets."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Layer: TypeAlias = dict[str, Any]  # settings by dotted key

SHORT_EPISODE = 100  # a task whose time limit is longer has the trait "long"


@dataclass(frozen=True)
class Algorithm:
    summary: str
    weights: Literal["anchors", "hindsight", "given", "corners"]  # what it trains for
    vector: bool
    reuse: Literal["none", "full", "partial"] = "none"
    defaults: Layer | None = field(default_factory=dict)  # None if it takes no discrete actions
    continuous: Layer | None = None  # the defaults for continuous actions, if it takes them
    # "paper/NAME" adds to "paper" on the task NAME, and "paper/image" on images.
    presets: dict[str, Layer] = field(default_factory=dict)
    traits: dict[str, Layer] = field(default_factory=dict)  # adds to the defaults where one holds


_PLAIN_DQN: Layer = {
    "scales": "none",
    "network.encoding": "raw",
    "network.normalise": False,
    "update.batch": 32,
    "update.every": 1,
    "update.repeats": 1,
    "update.rate": 1e-3,
    "update.decay": False,
    "update.clip": 0.0,
    "update.output_rate": 1.0,
    "target.every": 100,
    "target.bounded": False,
    "replay.priority": 0.0,
    "loss.vector": "squared",
    "loss.unbiased": False,
    "exploration.repeat": 1,
    "exploration.curiosity": 0.0,
    "exploration.warmup": 32,
}

_THESIS: Layer = _PLAIN_DQN | {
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


def _thesis(scalar_loss: str) -> dict[str, Layer]:
    return {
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


_DEEP_OLS_PRESETS: dict[str, Layer] = {
    "paper": _PLAIN_DQN
    | {
        "gamma": 0.97,
        "max_episode_steps": 1000,
        "network.hidden": (40,),
        "target.double": False,
        "loss.homotopy": 0.0,
        "exploration.start": 1.0,
        "exploration.end": 0.05,
        "exploration.share": 0.5,
        "replay.capacity": 10_000,
        "ols.episodes": 4000,
        "ols.keep_replay": False,
        "ols.retries": 0,
    },
    "paper/deep-sea-treasure": {"env_args.treasures": "deep-ols"},
    "paper/deep-sea-treasure-image": {"env_args.treasures": "deep-ols"},
    "paper/image": {
        "network.hidden": (),
        "network.convolutions": ((16, 3, 1), (32, 3, 1)),
        "ols.episodes": 6000,
    },
}

_ANCHORED_TRAITS: dict[str, Layer] = {
    # Over many steps, a maximum of noisy values adds up to more than waiting costs.
    "long": {
        "target.twin": True,
        "update.every": 4,
        "update.rate": 1.5e-3,
        # Random actions spoil a long route, so it is found only once ε is low.
        "exploration.end": 0.05,
        "exploration.share": 0.3,
        # By then an episode's return is all but settled, and its policy may be stuck.
        "exploration.horizons": 2,
    },
    # A potential shows the way, and random actions would keep the agent from its end.
    "shaped": {
        "network.heads": 32,
        "network.octaves": 0,
        "update.batch": 128,
        "update.rate": 2e-3,
        "exploration.repeat": 10,
        "exploration.curiosity": 0.0,
        "exploration.corners": 0.6,
        "exploration.end": 0.05,
        "exploration.share": 0.2,
        "exploration.horizons": None,
    },
}
_HINDSIGHT: Layer = {
    "update.rate": 2e-3,
    "target.every": 15,
    "target.double": True,
    "loss.homotopy": 0.85,
}
_DEEP_OLS: Layer = {
    "network.hidden": (64, 64),
    "target.double": True,
    "target.every": 5,
    "replay.priority": 0.8,
}
_ACTOR: Layer = {
    "network.conditioning": "joined",
    "network.conditioned": (),
    "network.octaves": 0,
    "update.batch": 128,
    "update.every": 2,
    "update.rate": 2e-3,
    "target.every": 20,
    "loss.vector": "squared",
    "loss.scalar": "squared",
    "loss.homotopy": 0.5,
    "replay.priority": 0.0,
    "exploration.start": 0.5,
    "exploration.end": 0.1,
    "exploration.repeat": 10,
    "exploration.curiosity": 0.0,
}


def _deep_ols(summary: str, reuse: Literal["none", "full", "partial"]) -> Algorithm:
    return Algorithm(summary, "corners", True, reuse, _DEEP_OLS, _ACTOR, _DEEP_OLS_PRESETS)


# Presets that every algorithm has.
PRESETS: dict[str, Layer] = {
    "careful": {
        "exploration.start": 0.2,
        "exploration.end": 0.0,
        "exploration.repeat": 1,
        "exploration.curiosity": 0.0,
        "exploration.warmup": 200,
    }
}

ALGORITHMS: dict[str, Algorithm] = {
    "anchored": Algorithm(
        "One torso and a vector head per anchor weight", "anchors", True, traits=_ANCHORED_TRAITS
    ),
    "envelope": Algorithm(
        "Envelope Q-learning: a vector network conditioned on the weights",
        "hindsight",
        vector=True,
        defaults=_HINDSIGHT | {"target.envelope": True, "loss.vector": "squared"},
        presets=_thesis("absolute"),
    ),
    "naive": Algorithm(
        "A scalar network conditioned on the weights",
        "hindsight",
        vector=False,
        defaults=_HINDSIGHT,
        presets=_thesis("squared"),
    ),
    "fixed": Algorithm("A scalar network for one given weighting", "given", vector=False),
    "actor-critic": Algorithm(
        "For continuous actions: an actor and twin vector critics, conditioned on the weights",
        "hindsight",
        vector=True,
        defaults=None,
        continuous=_ACTOR,
        traits={"shaped": {"exploration.corners": 0.5}},
    ),
    "dol": _deep_ols("Deep OLS Learning: a new network for each corner weight", "none"),
    "dol-fr": _deep_ols("Deep OLS that starts from the nearest weight's network", "full"),
    "dol-pr": _deep_ols("The same, with the last layer drawn again", "partial"),
}
