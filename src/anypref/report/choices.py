"""The choices that were saved in a run, as results."""

import shlex
from pathlib import Path
from typing import Any

from anypref.agent.agent import Agent
from anypref.agent.choice import Choice
from anypref.errors import AnyprefError
from anypref.report.wording import counted, figure, labelled, listed

MOST = 50  # the latest are listed


def saved_choices(agent: Agent, run: Path) -> list[dict[str, Any]]:
    """In the order of their numbers. One that can't be used says why, under `error`."""
    paths = [path for path in (run / "choices").glob("*.json") if path.is_file()]
    paths = sorted(paths, key=lambda path: (len(path.name), path.name))[-MOST:]
    return [{"file": str(path), "name": path.stem} | _read(agent, run, path) for path in paths]


def _read(agent: Agent, run: Path, path: Path) -> dict[str, Any]:
    try:
        choice = Choice.load(path)
        agent.require_own(choice)
    except AnyprefError as error:
        return {"error": str(error)}
    episodes = int(choice.policies.episodes.sum())
    state = f"Not confirmed, and {choice.label}. {choice.note}"
    if choice.confirmed:
        state = f"Confirmed on {counted(episodes, 'fresh episode')}."
    state += " It carries a policy that was trained for the goal." * choice.trained
    state += f" Each episode draws one of {len(choice.shares)} policies." * choice.mixed
    words = ["anypref", "run", str(run.absolute()), "--choice", str(path.absolute())]
    noisy = choice.mixed or choice.policies.stderr.any()
    return {
        "goal": _goal(choice.basis),
        "confirmed": choice.confirmed,
        "trained": choice.trained,
        "state": state,
        "meaning": choice.meaning,
        "labels": [labelled(name, choice.costs, choice.units) for name in choice.objectives],
        "returns": choice.returns,
        "intervals": choice.intervals,
        "command": shlex.join(words + ["--episodes", str(max(episodes, 2))] * bool(noisy)),
    }


def _goal(basis: dict[str, Any]) -> str:
    if "questions" in basis:
        return f"From {basis['questions']} answers to “this or that”"
    verb = next((verb for verb in ("maximise", "minimise") if verb in basis), None)
    if verb is None:
        return "One policy of a mixture"
    bounds = [
        f"{name} {side.replace('_', ' ')} {figure(limit, 6)}"
        for side in ("at_least", "at_most")
        for name, limit in basis.get(side, {}).items()
    ]
    derived = [f"{name} is {text}" for name, text in basis.get("derive", {}).items()]
    parts = [f"{verb.capitalize()} {basis[verb]}"]
    parts += [f"{word} {listed(x, 32)}" for word, x in (("with", bounds), ("where", derived)) if x]
    return ", ".join(parts)
