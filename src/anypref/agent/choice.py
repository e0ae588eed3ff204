"""A chosen trade-off: one policy or a mixture, with what to expect of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError

from anypref.agent.carried import Carried
from anypref.agent.model import Policy
from anypref.agent.selection import Policies, PolicyRow
from anypref.errors import AnyprefError
from anypref.front.table import Label
from anypref.spaces import Record
from anypref.spec import signs_of
from anypref.store.files import read_json, unreadable, write_json
from anypref.store.folder import first_problem


class _Part(PolicyRow):
    share: Annotated[float, Field(ge=0, le=1)]


class _Saved(Record):
    agent: str
    objectives: tuple[str, ...]
    gamma: float
    label: Label
    confirmed: bool
    note: str
    basis: dict[str, Any]
    weights: dict[str, float] | None
    policies: tuple[_Part, ...]
    discounted: bool = True  # as every choice in format 1 is
    costs: tuple[str, ...] = ()
    units: dict[str, str] = {}  # noqa: RUF012
    value: float | None = None
    advice: str = ""
    carried: Carried | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """Give it to `act`, `predict` or `anypref run` in place of weights."""

    agent: str  # the fingerprint of the agent it was made for
    objectives: tuple[str, ...]
    gamma: float
    label: Label
    confirmed: bool  # whether its returns come from episodes played after it was picked
    note: str  # why it isn't confirmed
    basis: dict[str, Any]  # the bounds, or how many questions were answered
    weights: dict[str, float] | None  # plain weights that select the same policy, if any do
    policies: Policies
    shares: np.ndarray  # [N]: of the episodes, for each policy
    discounted: bool = True  # whether it reports discounted returns, or an episode's totals
    costs: tuple[str, ...] = ()  # the objectives that `policies` holds negated
    units: Mapping[str, str] = field(default_factory=dict)
    value: float | None = None  # of what was maximised or minimised
    advice: str = ""  # why training towards the goal could do better, or what that came to
    carried: Carried | None = None  # what was trained for the goal, in place of the agent's model

    @property
    def trained(self) -> bool:
        return self.carried is not None

    @property
    def means(self) -> np.ndarray:
        """`returns` for each of its policies: [N, M]."""
        signs = signs_of(self.objectives, self.costs)
        return self.policies.estimate(self.discounted).mean * signs + 0.0

    @property
    def mixed(self) -> bool:
        return len(self.shares) > 1

    @property
    def returns(self) -> dict[str, float]:
        """Each objective's expected total in an episode or, if `discounted`, its return."""
        return dict(zip(self.objectives, (self.shares @ self.means).tolist(), strict=True))

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% intervals for those expectations. Single episodes vary more."""
        # A plain sum, because a mixture's policies may have been measured on the same seeds.
        both = self.shares @ np.array(self.policies.estimate(self.discounted).interval())
        low, high = np.sort(both * signs_of(self.objectives, self.costs) + 0.0, axis=0)
        ends = zip(low.tolist(), high.tolist(), strict=True)
        return dict(zip(self.objectives, ends, strict=True))

    @property
    def meaning(self) -> str:
        """What `returns` and the bounds are of."""
        return (
            f"returns discounted by γ {self.gamma:g}" if self.discounted else "an episode's totals"
        )

    @cached_property
    def policy(self) -> Policy:
        if self.mixed:
            raise AnyprefError(
                f"This choice mixes {len(self.shares)} policies, and an episode must follow one "
                "of them throughout. Call `policy = choice.draw(rng)` once at the start of each "
                "episode, and pass that."
            )
        return self._each[0]

    @cached_property
    def _each(self) -> list[Policy]:
        model = self.carried.unpack() if self.carried else None
        return [Policy(condition, model) for condition in self.policies.condition]

    def draw(self, rng: np.random.Generator | None = None) -> Self:
        """The choice of one policy, to follow for one whole episode."""
        if not (rng is None or isinstance(rng, np.random.Generator)):
            raise AnyprefError(
                "Give `draw` a numpy.random.Generator, or nothing. One seed would draw the same "
                "policy for every episode."
            )
        if not self.mixed:
            return self
        row = np.random.default_rng(rng).choice(len(self.shares), 1, p=self.shares)
        drawn = replace(self, policies=self.policies[row], shares=np.ones(1), basis={}, value=None)
        vars(drawn)["policy"] = self._each[row[0]]  # so that its model is unpacked only once
        return drawn

    def __repr__(self) -> str:
        returns = ", ".join(f"{name!r}: {value:.5g}" for name, value in self.returns.items())
        mixture = f", a mixture of {len(self.shares)}" * self.mixed
        state = "confirmed" if self.confirmed else "not confirmed"
        return f"Choice({{{returns}}}, {self.meaning}, {self.label}, {state}{mixture})"

    def to_dict(self) -> dict[str, Any]:
        """What its file holds."""
        rows = zip(self.shares.tolist(), self.policies.rows(), strict=True)
        return {name: getattr(self, name) for name in _Saved.model_fields} | {
            "policies": [{"share": share} | row for share, row in rows],
            "carried": self.carried and self.carried.model_dump(),
            "returns": self.returns,
            "intervals": self.intervals,
        }

    def save(self, path: str | Path) -> None:
        """It replaces an earlier choice at `path`, and no other kind of file."""
        require_replaceable(path)
        write_json(Path(path).expanduser(), self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        path = Path(path).expanduser()
        data = read_json(path)
        if "agent" not in data:
            raise AnyprefError(f"{path} is not a choice. `anypref choose` and `elicit` write them.")
        for derived in ("returns", "intervals"):
            data.pop(derived, None)
        try:
            saved = _Saved.model_validate(data)
        except ValidationError as error:
            raise unreadable(path, first_problem(error)) from error
        policies = Policies.read(saved.policies, len(saved.objectives), path)
        if not saved.discounted and policies.totals is None:
            raise unreadable(path, "its policies have no totals")
        shares = np.array([part.share for part in saved.policies])
        if abs(shares.sum() - 1) > 1e-9:
            raise unreadable(path, "the shares of its policies do not sum to 1")
        fields: dict[str, Any] = dict(saved) | {"policies": policies, "shares": shares}
        return cls(**fields)


def require_replaceable(path: str | Path) -> None:
    if Path(path).expanduser().exists():
        try:
            Choice.load(path)
        except AnyprefError:
            raise AnyprefError(f"{path} exists and is not a choice. Pick another name.") from None
