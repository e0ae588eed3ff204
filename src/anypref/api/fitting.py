"""Check that an agent can act in a task other than the one that it learned on."""

import dataclasses

from anypref.agent.agent import Agent
from anypref.config.schema import Settings
from anypref.envs.source import Source, find
from anypref.envs.task import Task, open_task
from anypref.errors import AnyprefError
from anypref.spaces import ActionSpace, ObservationSpace


def open_for(agent: Agent, source: Source, settings: Settings) -> Task:
    """A task other than the one that `agent` learned on, under that task's own objective names."""
    maker, ours = find(source), agent.objectives
    try:
        task = open_task(maker, settings.model_copy(update={"objectives": None}))
    except AnyprefError:  # a scalar reward: the objectives are then keys of `info`
        task = open_task(maker, settings.model_copy(update={"objectives": ours}))
    return fitted(agent, task)


def fitted(agent: Agent, task: Task) -> Task:
    """`task` with the agent's objective names and action numbers, if the agent can act in it."""
    ours, theirs = agent.spec, task.spec

    def refuse(what: str, own: str, other: str) -> AnyprefError:
        return AnyprefError(
            f"The agent's {what} ({own}) are not those of {task.maker.name} ({other})."
        )

    shuffled = ours.objectives != theirs.objectives and {*ours.objectives} == {*theirs.objectives}
    if shuffled or len(ours.objectives) != len(theirs.objectives):
        what = "objectives, in order" if shuffled else "objectives"
        raise refuse(what, ", ".join(ours.objectives), ", ".join(theirs.objectives))
    # A log's columns make one flat vector, which fits any observation of its size.
    flat = not any(field.path for field in ours.observations.fields)
    own, other = (_layout(spec.observations, flat) for spec in (ours, theirs))
    if own != other:
        raise refuse("observations", own, other)
    # A log may never show the first or last actions, so its agent can have fewer.
    known, offered = (_choices(spec.actions) for spec in (ours, theirs))
    if not {*known} <= {*offered}:
        raise refuse("actions", *(" to ".join({x[0]: 0, x[-1]: 0}) for x in (known, offered)))
    spec = ours.model_copy(update={"observations": theirs.observations})
    return dataclasses.replace(task, spec=spec)


def _choices(actions: ActionSpace) -> list[str]:
    if actions.continuous:
        return [f"real numbers of shape {actions.shape} from {actions.low} to {actions.high}"]
    return [*map(str, actions.table().tolist())]


def _layout(space: ObservationSpace, flat: bool) -> str:
    images = [f"an image of {field.image_shape}" for field in space.image_fields]
    parts = [f"{field.name} {field.shape}" for field in space.vector_fields]
    return ", ".join([*([f"{space.size} numbers"] if flat else parts), *images])
