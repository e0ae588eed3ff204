"""An agent on disk: agent.json and tensors.safetensors in one folder."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError, model_validator

from anypref.agent.agent import Agent
from anypref.agent.model import ModelRecord
from anypref.agent.selection import Policies, PolicyRow, Rule, Selection
from anypref.errors import AnyprefError
from anypref.front.table import Label
from anypref.spec import Spec
from anypref.store.files import read_json, read_tensors, unreadable, write_json, write_tensors
from anypref.store.folder import RunFolder, first_problem

RECORD, TENSORS = "agent.json", "tensors.safetensors"


class _Saved(ModelRecord):
    gamma: float
    selection: Rule
    direct_rule: int
    label: Label
    policies: tuple[PolicyRow, ...]
    behaviour: PolicyRow | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, data: Any) -> Any:
        if isinstance(data, dict) and "envelope" in data:
            data = dict(data)
            data["direct_rule"] = data.pop("envelope")
            continuous = Spec.model_validate(data.get("spec")).actions.continuous
            data["policy_type"] = "actor-critic" if continuous else "q-network"
        return data


def save_agent(agent: Agent, folder: Path) -> None:
    """The record comes last. Measuring again changes it alone, so the pair is never mismatched."""
    measured = agent.measured
    saved = _Saved(
        **agent.model.record(),
        gamma=agent.gamma,
        selection=measured.default,
        direct_rule=measured.direct_rule,
        label=measured.label,
        policies=tuple(PolicyRow(**row) for row in measured.policies.rows()),
        behaviour=PolicyRow(**measured.behaviour.rows()[0]) if measured.behaviour else None,
    )
    write_tensors(folder / TENSORS, agent.model.tensors)
    write_json(folder / RECORD, saved.model_dump())


def load_agent(path: str | Path, selection: Rule | None = None) -> Agent:
    """`path` is a run folder, or the agent folder inside one."""
    folder = _locate(Path(path).expanduser())
    try:
        saved = _Saved.model_validate(read_json(folder / RECORD))
        model = saved.model(read_tensors(folder / TENSORS)[0])
    except KeyError as error:
        raise unreadable(folder / TENSORS, error.args[0]) from error
    except ValidationError as error:
        raise unreadable(folder / RECORD, first_problem(error)) from error
    policies = Policies.read(saved.policies, len(saved.spec.objectives), folder / RECORD)
    behaviour = None
    if saved.behaviour:
        behaviour = Policies.read([saved.behaviour], len(saved.spec.objectives), folder / RECORD)
    measured = Selection(policies, saved.label, saved.selection, saved.direct_rule, behaviour)
    run = folder.parent if RunFolder(folder.parent).settings.exists() else None
    return Agent(model, measured, saved.gamma, selection, run)


def _locate(path: Path) -> Path:
    run = RunFolder(path)
    for folder in (run.agent, path):
        if (folder / RECORD).exists():
            return folder
    if not run.settings.exists():
        what = f"it has no {run.agent.name}/{RECORD}" if path.exists() else "it does not exist"
        raise AnyprefError(f"There is no agent in {path}: {what}.")
    if len(seeds := run.runs()) > 1:
        raise AnyprefError(f"{path} holds {len(seeds)} seeds. Name one, as in {seeds[0].path}.")
    run.require_finished()
    return run.agent
