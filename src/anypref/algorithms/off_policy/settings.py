"""The settings of the learners that replay transitions. The values here are `anchored`'s."""

from typing import Annotated, Literal

from pydantic import Field

from anypref.config.schema import Settings
from anypref.config.section import AlsoCalled, Amount, Count, Positive, Section, Share, Widths


class NetworkSettings(Section):
    conditioning: Literal["factored", "joined"] = "factored"
    """How weights enter `envelope` and `naive`: multiplied into the features, or joined to them."""
    hidden: Annotated[Widths, AlsoCalled("net_arch", "hidden_sizes")] = (128, 128)
    """Widths of the layers that see the observation alone."""
    conditioned: Widths = (128,)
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
    output_gain: Positive = 1.0
    """Multiplies the last layer's first parameters, which are otherwise a tenth of the usual."""
    convolutions: tuple[tuple[Count, Count, Count], ...] | None = None
    """Channels, kernel and stride of each image layer. Unset: chosen from the image's size."""


class UpdateSettings(Section):
    batch: Annotated[Count, AlsoCalled("batch_size")] = 64
    """Transitions in an update."""
    weights: Annotated[Count | None, AlsoCalled("num_sample_w")] = None
    """Hindsight weights a row. Unset: 2 M + 2 up to 16. An actor gets 1, or 4 for the envelope."""
    groups: Count = 16
    """Parts of the batch that each get their own hindsight weights, where the batch divides."""
    every: Annotated[Count | None, AlsoCalled("train_freq")] = None
    """Environment steps between updates. Unset: 2 to 8, by algorithm, objectives and budget."""
    repeats: Annotated[Count, AlsoCalled("gradient_steps", "gradient_updates")] = 1
    """Updates each time."""
    rate: Annotated[Positive, AlsoCalled("learning_rate", "lr")] = 3e-3
    """Adam's learning rate."""
    output_rate: Positive = 0.5
    """The last layer's rate, as a share of that."""
    decay: bool = True
    """Lower the rate to zero along a cosine."""
    clip: Annotated[Amount, AlsoCalled("max_grad_norm")] = 1.0
    """The largest gradient norm. 0 turns clipping off."""
    clamp: Amount = 0.0
    """The largest size of each element of the gradient. 0 turns clamping off."""


class TargetSettings(Section):
    every: Annotated[Count, AlsoCalled("target_update_interval", "target_net_update_freq")] = 10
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
    vector: Literal["squared", "absolute", "mean squared"] = "absolute"
    """The loss on the error of the return vector. The first two are sums over the objectives."""
    scalar: Literal["squared", "absolute", "huber"] = "absolute"
    """The loss on the error of the utility."""
    homotopy: Share = 0.7
    """The final share λ of the scalar loss. It starts at 0."""
    path: Literal["linear", "exponential"] = "linear"
    """How λ rises."""
    unbiased: bool = True
    """Square absolute losses unless replay shows the task is deterministic: they fit medians."""


class ReplaySettings(Section):
    capacity: Annotated[Count | None, AlsoCalled("buffer_size")] = None
    """Transitions kept. Unset: all up to a million or 2 GB, or for Deep OLS 1.5 weights' worth."""
    priority: Annotated[Share, AlsoCalled("per", "alpha_per")] = 0.6
    """Sample in proportion to the error raised to this power. 0 samples uniformly."""
    refresh: bool = True
    """Renew a row's priority when it is drawn. Else it is set once, and a batch has no repeats."""
    correction: Share = 1.0
    """The exponent of the importance weights that undo that, unless the task is deterministic."""


class ExplorationSettings(Section):
    start: Annotated[Share, AlsoCalled("epsilon", "initial_epsilon", "exploration_initial_eps")] = (
        1.0
    )
    """ε at the start: the chance of a random action, or the noise on a continuous one."""
    end: Annotated[Share, AlsoCalled("final_epsilon", "exploration_final_eps")] = 0.2
    """ε at the end."""
    share: Annotated[
        Annotated[float, Field(gt=0, le=1)],
        AlsoCalled("exploration_fraction", "epsilon_decay_steps"),
    ] = 0.7
    """The share of the budget over which ε falls."""
    repeat: Count = 100
    """In half the episodes, a random action repeats a heavy-tailed number of steps, up to this."""
    curiosity: Share = 0.5
    """This times ε is the share of episodes that head for the least tried actions."""
    detours: Share = 0.0
    """A further share that does so for some steps, and then lets the policy finish from there."""
    corners: Share = 0.0
    """The share of episodes, and of an actor's hindsight weights, pushed towards one objective."""
    horizons: Positive | None = None
    """Draw new weights every this / (1 − γ) steps, within 100 to 1,000. Unset: every 1,000."""
    warmup: Annotated[Count, AlsoCalled("learning_starts")] = 1000
    """Random steps before the first update, and at most a tenth of the budget."""


class OfflineSettings(Section):
    support: Share = 0.3
    """Allow an action where the log makes it at least this likely, relative to the likeliest."""
    support_updates: Count = 3000
    """Updates of the network that learns which actions the log supports."""


class OffPolicySettings(Settings):
    weights: tuple[float, ...] | dict[str, float] | None = None
    """The weights that `fixed` trains for."""
    pareto: bool = False
    """Give `anchored` Chebyshev targets, for the concave parts of a deterministic task's front."""
    shaping: Share = 0.6
    """The share of the budget over which an environment's `potential` fades out. 0 ignores it."""

    network: NetworkSettings = Field(default_factory=NetworkSettings)
    update: UpdateSettings = Field(default_factory=UpdateSettings)
    target: TargetSettings = Field(default_factory=TargetSettings)
    loss: LossSettings = Field(default_factory=LossSettings)
    replay: ReplaySettings = Field(default_factory=ReplaySettings)
    exploration: ExplorationSettings = Field(default_factory=ExplorationSettings)
    offline: OfflineSettings = Field(default_factory=OfflineSettings)
