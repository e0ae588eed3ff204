"""Every setting, with its range and meaning. The values here are the default algorithm's."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from anypref.config.evaluation import EvaluationSettings
from anypref.config.log import LogSettings
from anypref.config.section import Amount, Count, Norm, Positive, Section, Share, Whole


class NetworkSettings(Section):
    conditioning: Literal["factored", "joined"] = "factored"
    """How weights enter `envelope` and `naive`: multiplied into the features, or joined to them."""
    hidden: tuple[Count, ...] = (128, 128)
    """Widths of the layers that see the observation alone."""
    conditioned: tuple[Count, ...] = (128,)
    """Widths of the layers that also see the weights, in `envelope` and `naive`."""
    relative: bool = False
    """Multiply each width by the observation's size plus the number of objectives."""
    heads: Count | None = None
    """Anchor weights of `anchored`. Unset: 128, or fewer when there are many actions."""
    normalise: bool = True
    """Normalise each hidden layer before its ReLU."""
    encoding: Literal["auto", "raw"] = "auto"
    """Encode observations as their space suggests, or pass them as they are."""
    octaves: Annotated[int, Field(ge=0, le=10)] = 3
    """Fourier frequencies for each real element of a small observation."""
    convolutions: tuple[tuple[Count, Count, Count], ...] | None = None
    """Channels, kernel and stride of each image layer. Unset: chosen from the image's size."""


class UpdateSettings(Section):
    batch: Count = 64
    """Transitions in an update."""
    weights: Count | None = None
    """Hindsight weights a row. Unset: 2 M + 2 up to 16. An actor gets 1, or 4 for the envelope."""
    groups: Count = 16
    """Parts of the batch that each get their own hindsight weights, where the batch divides."""
    every: Count | None = None
    """Environment steps between updates. Unset: 2 to 8, by algorithm, objectives and budget."""
    repeats: Count = 1
    """Updates each time."""
    rate: Positive = 3e-3
    """Adam's learning rate."""
    output_rate: Positive = 0.5
    """The last layer's rate, as a share of that."""
    decay: bool = True
    """Lower the rate to zero along a cosine."""
    clip: Amount = 1.0
    """The largest gradient norm. 0 turns clipping off."""


class TargetSettings(Section):
    every: Count = 10
    """Updates between copies to the target network."""
    double: bool = False
    """Choose the next action with the online network (double Q-learning)."""
    twin: bool = False
    """Train a second Q-network, and take the next value from the one that promises less."""
    bounded: bool = True
    """Clip the next state's value to what the rewards seen so far can add up to."""
    envelope: bool = False
    """Maximise over the other weights' values too."""
    margin: Amount = 0.05
    """The scaled utility by which another weight's value must win to be taken."""
    smoothing: Share = 0.1
    """The deviation of the noise on a continuous next action, as a share of half its range."""


class LossSettings(Section):
    vector: Norm = "absolute"
    """The loss on the error of the return vector."""
    scalar: Norm = "absolute"
    """The loss on the error of the utility."""
    homotopy: Share = 0.7
    """The final share λ of the scalar loss. It starts at 0."""
    path: Literal["linear", "exponential"] = "linear"
    """How λ rises."""
    unbiased: bool = True
    """Square absolute losses unless replay shows the task is deterministic: they fit medians."""


class ReplaySettings(Section):
    capacity: Count | None = None
    """Transitions kept. Unset: all up to a million or 2 GB, or for Deep OLS 1.5 weights' worth."""
    priority: Share = 0.6
    """Sample in proportion to the error raised to this power. 0 samples uniformly."""
    correction: Share = 1.0
    """The exponent of the importance weights that undo that, unless the task is deterministic."""


class ExplorationSettings(Section):
    start: Share = 1.0
    """ε at the start: the chance of a random action, or the noise on a continuous one."""
    end: Share = 0.2
    """ε at the end."""
    share: Annotated[float, Field(gt=0, le=1)] = 0.7
    """The share of the budget over which ε falls."""
    repeat: Count = 100
    """In half the episodes, a random action repeats a heavy-tailed number of steps, up to this."""
    curiosity: Share = 0.5
    """This times ε is the share of episodes that head for the least tried actions."""
    corners: Share = 0.0
    """The share of episodes, and of an actor's hindsight weights, pushed towards one objective."""
    horizons: Positive | None = None
    """Draw new weights every this / (1 − γ) steps, within 100 to 1,000. Unset: every 1,000."""
    warmup: Count = 1000
    """Random steps before the first update, and at most a tenth of the budget."""


class OlsSettings(Section):
    steps: Count | None = None
    """Training steps for each weight. Unset: a quarter of the task's default budget."""
    episodes: Count | None = None
    """Training episodes for each weight, in place of steps."""
    iterations: Count = 48
    """The most weights to train for."""
    tolerance: Amount = 1e-4
    """Stop when no corner weight promises more scaled utility than this."""
    retries: Whole = 2
    """How often to retry a corner of the set, or a weight whose policy came out worse than it."""
    keep_replay: bool = True
    """Keep the transitions from earlier weights."""


class OfflineSettings(Section):
    support: Share = 0.3
    """Allow an action where the log makes it at least this likely, relative to the likeliest."""
    support_updates: Count = 3000
    """Updates of the network that learns which actions the log supports."""


class TeachingSettings(Section):
    how: Literal["ea", "ca", "eapc"] | None = None
    """The teacher acts (ea), rewards (ca), or acts and a classifier rewards (eapc, if unset)."""
    when: Literal["early", "sit", "sut", "fpt"] | None = None
    """From the start (early, if unset), or in important, uncertain or failing states."""
    budget: Annotated[Whole, Field(le=2**31 - 1)] | None = None
    """The most turns to teach. Unset: 1,000. Teaching is on if any of these first four is set."""
    teacher: str | None = None
    """A run folder, file.py:function, or person. Unset: the environment's own teacher."""
    reward: Amount = 0.2
    """For agreeing with the teacher, and the penalty for not, in scaled utility."""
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
    algorithm: str = "anchored"
    """The learning algorithm. Unset: anchored, or actor-critic for continuous actions."""
    preset: str | None = None
    """Named settings: `paper` follows the algorithm's source, and `careful` explores little."""
    steps: Count | None = None
    """The training budget in environment steps, or updates for a log. Unset: the task's own."""
    episodes: Count | None = None
    """The training budget in episodes, in place of steps."""
    seed: Whole = 0
    """The random seed."""
    seeds: Annotated[int, Field(ge=1, le=1024)] = 1
    """How many seeds to train, counting up from `seed`."""
    gamma: Share = 0.99
    """The discount γ."""
    objectives: tuple[str, ...] | None = None
    """Names for the reward's components or, with a scalar reward, keys of `info`."""
    weights: tuple[float, ...] | dict[str, float] | None = None
    """The weights that `fixed` trains for."""
    scales: Literal["auto", "none"] | tuple[Positive, ...] = "auto"
    """What each objective is divided by in training: auto, none, or a number for each."""
    env_args: dict[str, Any] = {}  # noqa: RUF012
    """Keyword arguments for the environment."""
    copies: Annotated[int, Field(ge=1, le=4096)] = 1
    """Copies of the environment that training steps together."""
    max_episode_steps: Count | None = None
    """Truncate episodes here. Unset: the task's limit, else 10,000."""
    shaping: Share = 0.6
    """The share of the budget over which an environment's `potential` fades out. 0 ignores it."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """Where to train."""
    checkpoint_seconds: Amount = 60.0
    """The time between checkpoints."""
    tensorboard: bool = False
    """Write TensorBoard logs into the run folder."""

    network: NetworkSettings = Field(default_factory=NetworkSettings)
    update: UpdateSettings = Field(default_factory=UpdateSettings)
    target: TargetSettings = Field(default_factory=TargetSettings)
    loss: LossSettings = Field(default_factory=LossSettings)
    replay: ReplaySettings = Field(default_factory=ReplaySettings)
    exploration: ExplorationSettings = Field(default_factory=ExplorationSettings)
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    ols: OlsSettings = Field(default_factory=OlsSettings)
    teaching: TeachingSettings = Field(default_factory=TeachingSettings)
    log: LogSettings = Field(default_factory=LogSettings)
    offline: OfflineSettings = Field(default_factory=OfflineSettings)

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        for prefix, section in (("", self), ("ols.", self.ols)):
            if section.steps and section.episodes:
                raise ValueError(f"Give {prefix}steps or {prefix}episodes, not both.")
        return self
