"""Write the sample of the current format version. Run it with tests/ on PYTHONPATH."""

import contextlib
import json
import tarfile
import tempfile
from pathlib import Path

from untrained import usable

import anypref
from anypref.envs.source import find
from anypref.envs.task import open_task
from anypref.evaluation import assess
from anypref.store.files import FORMAT
from anypref.store.folder import RunFolder

TINY = {"network.hidden": [8], "network.conditioned": [8], "network.heads": 6, "update.batch": 8}
TINY |= {"evaluation.steps": 500, "evaluation.checks": 2, "steps": 1200, "checkpoint_seconds": 0}
AT_FIRST = {"totals": 0, "step": 0}
TREE = {"env_args.depth": 2}
RUNS = {
    "anchored": ("fruit-tree", TREE | {"algorithm": "anchored"}),
    "envelope": ("fruit-tree", TREE | {"algorithm": "envelope"}),
    "deep-ols": ("deep-sea-treasure-image", {"algorithm": "dol-pr", "ols.steps": 400}),
    "actor-critic": (
        "mo-mountaincarcontinuous-v0",
        {"algorithm": "actor-critic", "max_episode_steps": 20},
    ),
    "ppo": ("fruit-tree", TREE | {"algorithm": "ppo"}),
    "table": ("deep-sea-treasure", {"algorithm": "table"}),
    "derived": ("fruit-tree", TREE | {"algorithm": "table", "derive": "least=min(protein, fats)"}),
    "logged": ("log.csv", {"algorithm": "anchored", "steps": 100, "offline.support_updates": 50}),
}


def stop(event):
    if event.steps > 500:
        raise KeyboardInterrupt


def behaviour(name, source):
    settings = RunFolder("anchored" if name == "logged" else name).origin().settings
    task = open_task(find("fruit-tree" if name == "logged" else source), settings)
    agent, obs = anypref.load(name), task.make().reset(seed=0)[0]
    weights = [[1] * len(agent.objectives), list(range(len(agent.objectives)))]
    results = {"action": agent.act(obs, weights, **AT_FIRST)}
    results["returns"] = agent.predict(obs, weights, **AT_FIRST)
    results |= {"obs": obs, "front": agent.front.returns}
    return {"weights": weights} | {key: value.tolist() for key, value in results.items()}


def main():
    assess.WEIGHTS = 50  # their returns would be most of the sample
    target = Path(__file__).resolve().with_name(f"format-{FORMAT}.tar.xz")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        anypref.collect("fruit-tree", env_args={"depth": 2}, steps=40, out="log.csv")
        for name, (source, settings) in RUNS.items():
            anypref.learn(source, out=name, set=usable(settings["algorithm"], TINY | settings))
        with contextlib.suppress(KeyboardInterrupt):
            anypref.learn(
                "fruit-tree", out="stopped", set=usable("anchored", TINY | TREE), callback=stop
            )
        anypref.load("anchored").choose("protein", confirm=False, discounted=True).save(
            "choice.json"
        )
        goal = {"derive": "near=-abs(time + 4)", "train": True, "episodes": 2}
        trained = anypref.load("table").choose("near", **goal)
        assert trained.trained
        trained.save("trained-choice.json")
        expected = {name: behaviour(name, source) for name, (source, _) in RUNS.items()}
        Path("expected.json").write_text(json.dumps(expected))
        record = Path("logged/settings.json")
        record.write_text(json.dumps(json.loads(record.read_text()) | {"source": "log.csv"}))
        with tarfile.open(target, "w:xz") as archive:
            for path in sorted(Path().rglob("*.*")):
                spare = path.name == "checkpoint.safetensors" and path.parts[0] != "stopped"
                if not spare and path.name not in ("report.html", ".lock"):
                    archive.add(path)


if __name__ == "__main__":
    main()
