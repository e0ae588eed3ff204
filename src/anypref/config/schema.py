"""The settings that every algorithm has. Each algorithm adds its own in a subclass."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from anypref.config.evaluation import EvaluationSettings
from anypref.config.log import LogSettings
from anypref.config.section import (
    AlsoCalled,
    Amount,
    Budget,
    Count,
    Positive,
    Section,
    Share,
    Whole,
)
from anypref.derived import read_definitions


class TeachingSettings(Section):
    how: Literal["ea", "ca", "eapc"] | None = None
    """The teacher acts (ea), rewards (ca), or acts and a classifier judges (eapc, if unset)."""
    when: Literal["early", "sit", "sut", "fpt"] | None = None
    """From the start (early, if unset), or in important, uncertain or failing states."""
    budget: Annotated[Whole, Field(le=2**31 - 1)] | None = None
    """The most turns to teach. Unset: 1,000. Teaching is on if any of these first four is set."""
    teacher: str | None = None
    """A run folder, file.py:function, or person. Unset: the environment's own teacher."""
    reward: Amount = 0.2
    """Half the gap between agreeing with the teacher and not, in scaled utility."""
    fade: Annotated[float, Field(gt=0, le=1)] = 0.6
    """The share of the budget by which that reward has fallen to zero."""
    importance: Amount = 0.2
    """`sit` teaches where the best and worst legal actions differ by more scaled utility."""
    uncertainty: Amount = 0.01
    """`sut` teaches where the best two differ by less."""
    prognosis: Share = 0.95
    """`fpt` teaches where predicted success is below this share of its recent average."""
    success: str = "success"
    """The objective that `fpt` predicts."""

    @property
    def on(self) -> bool:
        return self.budget != 0 and any((self.how, self.when, self.budget, self.teacher))


class Settings(Section):
    # A stored run is read without its algorithm, whose own settings then stay plain data.
    model_config = ConfigDict(extra="allow")

    algorithm: str = "auto"
    """A name that `anypref algorithms` lists, or file.py:Name. `auto` picks one for the task."""
    preset: str | None = None
    """Named settings: `paper` as printed, `author` as in its code, `careful` explores little."""
    steps: Annotated[Budget | None, AlsoCalled("total_timesteps", "timesteps")] = None
    """The training budget in environment steps, or updates for a log. Unset: the task's own."""
    episodes: Budget | None = None
    """The training budget in episodes, in place of steps."""
    minutes: Positive | None = None
    """The budget in time, in place of steps. Such a run doesn't repeat bit for bit."""
    from_run: str | None = None
    """A run or agent to train further."""
    seed: Whole = 0
    """The random seed."""
    seeds: Annotated[int, Field(ge=1, le=1024)] = 1
    """How many seeds to train, counting up from `seed`."""
    gamma: Annotated[Share, AlsoCalled("discount", "discount_factor")] = 0.99
    """The discount γ. Unset: 0.99, or 1 for your own task if it always ends at the same step."""
    objectives: tuple[str, ...] | None = None
    """Names for the reward's components or, with a scalar reward, `reward` and keys of `info`."""
    minimise: Annotated[tuple[str, ...], AlsoCalled("minimize", "costs")] = ()
    """The objectives that are paid as positive costs, beside any that the environment declares."""
    objective_units: dict[str, str] = {}  # noqa: RUF012
    """Each objective's unit by name, over any that the environment declares."""
    derive: tuple[str, ...] = ()
    """More objectives, each NAME=EXPRESSION of an episode's totals. `objectives` can pick them."""
    scales: Literal["auto", "none"] | tuple[Positive, ...] = "auto"
    """What each objective is divided by in training: auto, none, or a number for each."""
    env_args: Annotated[dict[str, Any], AlsoCalled("env_kwargs")] = {}  # noqa: RUF012
    """Keyword arguments for the environment."""
    copies: Annotated[int, Field(ge=1, le=65_536), AlsoCalled("num_envs", "n_envs")] = 1
    """Copies of the environment that training steps together."""
    max_episode_steps: Annotated[Count | None, AlsoCalled("time_limit")] = None
    """Truncate episodes here. Unset: the task's limit, else 10,000."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where to train."""
    checkpoint_seconds: Amount = 60.0
    """The time between checkpoints."""
    tensorboard: bool = False
    """Write TensorBoard logs into the run folder."""

    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    teaching: TeachingSettings = Field(default_factory=TeachingSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @field_validator("objectives", "minimise", mode="before")
    @classmethod
    def _split_names(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    @field_validator("derive", mode="before")
    @classmethod
    def _list_definitions(cls, value: Any) -> Any:
        return [f"{name}={text}" for name, text in read_definitions(value)[0].items()]

    @field_validator("scales", mode="before")
    @classmethod
    def _keep_none(cls, value: Any) -> Any:
        """The command line reads the word none as None."""
        return "none" if value is None else value

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        given = [unit for unit in ("steps", "episodes", "minutes") if getattr(self, unit)]
        if len(given) > 1:
            raise ValueError(f"Give {given[0]} or {given[1]}, not both.")
        return self
