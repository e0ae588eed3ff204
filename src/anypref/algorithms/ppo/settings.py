"""The settings of `ppo`."""

from typing import Annotated

from pydantic import Field

from anypref.config.schema import Settings
from anypref.config.section import AlsoCalled, Amount, Count, Positive, Section, Share, Widths


class NetworkSettings(Section):
    hidden: Annotated[Widths, Field(min_length=1), AlsoCalled("net_arch")] = (64, 64)
    """Widths of the actor's layers, and of the critic's."""
    octaves: Annotated[int, Field(ge=0, le=10)] = 4
    """Fourier frequencies for each real element of a small observation."""
    convolutions: tuple[tuple[Count, Count, Count], ...] | None = None
    """Channels, kernel and stride of each image layer. Unset: chosen from the image's size."""


class UpdateSettings(Section):
    batch: Annotated[Count, AlsoCalled("batch_size", "minibatch_size")] = 512
    """Transitions in a gradient step."""
    rate: Annotated[Positive, AlsoCalled("learning_rate", "lr")] = 6e-3
    """SOAP's learning rate at the start. It falls linearly to 0."""
    clip: Annotated[Amount, AlsoCalled("max_grad_norm")] = 0.0
    """The largest gradient norm. 0 turns clipping off."""


class PpoSection(Section):
    horizon: Annotated[Count, AlsoCalled("n_steps", "num_steps")] = 64
    """Steps of each copy between updates."""
    group: Count = 4
    """Copies that share each episode's seed and weights, so that their common luck cancels."""
    epochs: Annotated[Count, AlsoCalled("n_epochs", "update_epochs")] = 3
    """Passes over those steps."""
    kl: Annotated[Amount, AlsoCalled("clip_range", "clip_coef", "kl_coef")] = 0.5
    """The penalty on the policy's KL divergence from the one that played."""
    gae: Annotated[Share, AlsoCalled("gae_lambda")] = 0.9
    """The λ of generalised advantage estimation."""
    entropy: Annotated[Amount, AlsoCalled("ent_coef")] = 0.06
    """The bonus for entropy at the start. It falls linearly to 0."""


class PpoSettings(Settings):
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    update: UpdateSettings = Field(default_factory=UpdateSettings)
    ppo: PpoSection = Field(default_factory=PpoSection)
