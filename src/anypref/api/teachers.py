"""Turn what the user names as a teacher into a function."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from anypref.agent.agent import Agent
from anypref.agent.files import load_agent
from anypref.api.fitting import fitted, match_objectives
from anypref.api.person import Person
from anypref.config.schema import Settings
from anypref.envs.source import load_name
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.store.folder import RunFolder
from anypref.store.named import python_file, remember, require_named

TeacherSource: TypeAlias = str | Path | Agent | Callable[..., Any]

PERSON, OBJECT = "person", "<Python object>"  # what teaching.teacher holds for these


def teacher_address(teacher: TeacherSource) -> str:
    """What settings.json keeps of a teacher, so that `resume` finds it from any folder."""
    if isinstance(teacher, Agent) and teacher.path is not None:
        teacher = teacher.path
    if not isinstance(teacher, str | Path):
        return OBJECT
    if teacher in (PERSON, OBJECT):
        return str(teacher)
    return str(Path(teacher).expanduser().resolve())


def require_named_teacher(folder: RunFolder) -> None:
    teaching = folder.origin().settings.teaching
    if teaching.on and python_file(address := teaching.teacher or ""):
        require_named(address, folder.command("resume", "--teacher", address))


def find_teacher(given: TeacherSource | None, task: Task, settings: Settings) -> Callable | None:
    """None stands for the environment's own teacher, and for a run without teaching."""
    teacher = settings.teaching.teacher if given is None else given
    if teacher is None or not settings.teaching.on:
        return None
    if teacher == OBJECT:
        raise AnyprefError(
            "The run's teacher was a Python object, which its folder cannot hold. Give it again, "
            "with --teacher or as an argument."
        )
    if teacher == PERSON:
        return Person(task)
    if isinstance(teacher, str | Path):
        teacher = _load(str(teacher), named_now=given is not None)
    if isinstance(teacher, Agent):
        return _advice_of(teacher, task)
    if not callable(teacher):
        raise AnyprefError(f"A teacher is a function or an agent, not {type(teacher).__name__}.")
    return teacher


def _load(address: str, named_now: bool) -> Any:
    if address.endswith(".py"):
        raise AnyprefError(f"Name the teacher in the file too, as in {address}:advise.")
    if (file := python_file(address)) is None:
        return load_agent(address)
    if named_now:
        remember(teacher_address(address))
    else:
        require_named(address, shlex.join(["--teacher", address]))
    return load_name(file, address.rpartition(":")[2])


def _advice_of(agent: Agent, task: Task) -> Callable:
    """The agent's action at the student's weights, which come in the task's order."""
    fitted(agent, task)
    if agent.spec.memory:
        raise AnyprefError("An agent that learned with --derive or --pareto cannot be a teacher.")
    order = match_objectives(agent.objectives, task.spec.objectives)
    return lambda obs, weights, mask: agent.act(obs, weights[order], mask)
