"""The objectives that a run learns: which are costs, their units, and those that are derived."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from anypref.config.schema import Settings
from anypref.derived import FUNCTION, derived_spec, read_definitions
from anypref.envs.rewards import plain_name
from anypref.envs.wrappers import layers
from anypref.errors import AnyprefError, unknown
from anypref.expression import Expression
from anypref.spec import Spec, require_positive_cost

if TYPE_CHECKING:
    from anypref.envs.pilot import Pilot
    from anypref.envs.task import Task


def selection(settings: Settings) -> tuple[str, ...] | None:
    """The objectives to learn, if `--objectives` names a derived one. Otherwise None.

    It then selects among the task's own and the derived ones, and doesn't name the reward's parts.
    """
    names, definitions = settings.objectives or (), read_definitions(settings.derive)[0]
    return tuple(map(plain_name, names)) if definitions.keys() & names else None


def info_keys(settings: Settings) -> tuple[str, ...]:
    """The keys of `info` that a selection reads, where the reward is a scalar."""
    definitions = read_definitions(settings.derive)[0]
    texts = [text for text in definitions.values() if text != FUNCTION]
    read = {name: name for text in texts for name in Expression(text, None).names}
    read |= {plain_name(name): name for name in settings.objectives or ()}
    return tuple(key for name, key in read.items() if name not in definitions)


def declared(env: Any, attribute: str, names: tuple[str, ...]) -> Any:
    """What the outermost layer says under `attribute`, by the names that the run uses."""
    owner = next((x for x in layers(env) if getattr(x, attribute, None) is not None), None)
    if owner is None:
        return {}
    given = getattr(owner, attribute)
    own = tuple(getattr(owner, "objective_names", None) or names)
    renamed = dict(zip(own, names, strict=True)) if len(own) == len(names) else {}
    renamed = {} if renamed.keys() == {*names} else renamed
    try:
        if attribute == "minimise":
            given = dict.fromkeys([given] if isinstance(given, str) else given, True)
        elif not isinstance(given, Mapping):
            given = dict(zip(own, given, strict=True))
    except (TypeError, ValueError):
        wanted = "the names of costs" if attribute == "minimise" else "a unit for each objective"
        raise AnyprefError(f"The environment's {attribute} must be {wanted}: {given!r}.") from None
    return {renamed.get(name, name): value for name, value in given.items()}


def costs_and_units(task: "Task", env: Any, settings: Settings) -> tuple[list[str], dict[str, str]]:
    """The costs among the task's own objectives, and their units, as declared or set."""
    names, derived = task.spec.objectives, read_definitions(settings.derive)[0]
    costs, units = (declared(env, key, names) for key in ("minimise", "objective_units"))
    if not task.from_info:  # where the run picks keys of `info`, the rest may be declared too
        for name in (*costs, *units):
            if name not in names:
                raise unknown("objective in minimise or objective_units:", name, names)
    for name in (*settings.minimise, *settings.objective_units):
        if name not in (*names, *derived):
            raise unknown("objective", name, (*names, *derived))
    units |= settings.objective_units
    return (
        [name for name in names if name in (*costs, *settings.minimise)],
        {name: str(units[name]) for name in names if units.get(name)},
    )


def learned_spec(task: "Task", settings: Settings) -> Spec:
    """The task's own spec, unless a policy needs an episode's totals."""
    definitions, pareto = read_definitions(settings.derive)[0], getattr(settings, "pareto", False)
    if not (definitions or pareto):
        return task.spec
    names, costs = selection(settings), settings.minimise
    spec = derived_spec(task.spec, definitions, names, costs, task.limit, remember_all=pareto)
    units = task.spec.units | settings.objective_units
    return spec.model_copy(update={"units": {n: units[n] for n in spec.objectives if n in units}})


def refuse_negated_costs(task: "Task", pilot: "Pilot") -> None:
    totals = pilot.totals * task.spec.signs
    for name in task.spec.costs:
        require_positive_cost(name, totals[:, task.spec.objectives.index(name)])
