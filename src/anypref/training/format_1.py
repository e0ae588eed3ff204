"""Convert a format 1 checkpoint, which named each tensor by its path in one tree, to sections."""

from pathlib import Path
from typing import Any

import numpy as np

from anypref.components.policy_type import Tensors
from anypref.components.sections import Sections
from anypref.store.files import unreadable

# The start of an old name, and what takes its place. The first that fits applies.
RENAMED = {
    "learner/parameters/": "network/",
    "learner/constants/": "network/",
    "learner/target/": "target/",
    "learner/updates": "target/updates",
    "learner/optimiser/1/": "optimiser/",
    "learner/extremes": "values/reward_range",
    "learner/error": "values/error",
    "learner/deterministic": "calibration/deterministic",
    "replay/data/observation/vector": "replay/observation",
    "replay/data/observation/images/": "replay/image_",
    "replay/data/observation/": "replay/",
    "replay/data/outcome/observation/vector": "replay/next_observation",
    "replay/data/outcome/observation/images/": "replay/next_image_",
    "replay/data/outcome/observation/": "replay/next_",
    "replay/data/outcome/": "replay/",
    "replay/data/": "replay/",
    "replay/priorities/levels/": "replay/priorities/level_",
    "replay/": "replay/",
    "novelty/": "novelty/",
    "acting/explorer/": "exploration/",
    "acting/guides/0/": "teaching/",  # the teacher is the second guide if there is shaping too
    "acting/guides/1/": "teaching/",
    "guides/0/advice": "teaching/row_advice",
    "guides/1/advice": "teaching/row_advice",
    "guides/0/": "teaching/",
    "guides/1/": "teaching/",
    "world/0/": "environment/state/",
    "world/1/": "environment/observation/",
    "ended": "copies/first",
    "ledger/ages": "copies/length",
    "ledger/totals": "copies/sums",
    "ledger/": "episodes/",
    "trained/": "outer_loop/",
}


def migrate(
    path: Path, tensors: Tensors, record: dict[str, Any], blank: Sections
) -> tuple[Sections, dict[str, Any]]:
    sections = {section: dict(named) for section, named in blank.items()}
    try:
        notes, finished = record["notes"], tensors["ledger/finished"]
        steps, iterations = int(tensors["ledger/steps"]), notes["iterations"]
        stage = [int(tensors[f"counts/{unit}"]) for unit in ("steps", "episodes")]
        added = {
            "calibration/calibrated": np.array(notes["calibrated"]),
            "evidence/verdict": ("unknown", "deterministic", "stochastic").index(notes["verdict"]),
            "evidence/calibrations": notes["chunks"],
        }
    except (KeyError, ValueError) as error:
        raise unreadable(path, f"it lacks {error}") from error
    if "weights" in record:  # Deep OLS
        added["outer_loop/weights"] = added["calibration/weights"] = np.array(record["weights"])
        added["calibration/settles_at"] = 1 if len(iterations) < len(record["weights"]) else -1
    for old, tensor in tensors.items():
        if start := next((start for start in RENAMED if old.startswith(start)), None):
            added[RENAMED[start] + old.removeprefix(start)] = tensor
    for place, tensor in added.items():
        section, _, name = place.partition("/")
        if section in sections:
            dtype = getattr(sections[section].get(name), "dtype", None)
            sections[section][name] = np.asarray(tensor, dtype)
    keys = ("steps", "expected_utility", "policies")
    return sections, {
        "spec": record["spec"],
        "rng": record["rng"],
        "unlisted": [[number, *row] for number, row in enumerate(finished.tolist(), 1)],
        "notes": {
            "counts": [steps, len(finished), notes["seconds"]],
            "stage_start": [max(0, steps - stage[0]), max(0, len(finished) - stage[1]), 0],
            "warming_up": notes["warming"],
            "finished": notes["finished"],
            "evaluation_steps": notes["evaluation_steps"],
            "checks": [dict(zip(keys, row, strict=True)) for row in notes["checks"]],
            "checked": notes["checked"],
            "iterations": iterations,
        },
    }
