"""How recognition errors turn what the user said into what the system hears."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.envs.dialogue.acts import Heard, Says, UserAct
from anypref.envs.dialogue.arrays import below, either, first_of, pick
from anypref.envs.dialogue.domain import ANY, UNSAID, Domain
from anypref.spaces import Array

# Errors of kind, slot and value. One new kind in 13 is a goodbye, and that error is drawn again.
_WEIGHTS = np.array([0.2 * 12 / 13, 0.3, 0.5])
_KIND, _SLOT, _ = np.cumsum(_WEIGHTS / _WEIGHTS.sum()).tolist()
_KINDS = np.arange(len(Says))
_GAINS_VALUE = np.isin(_KINDS, [Says.INFORM, Says.AFFIRM, Says.NEGATE, Says.ALTERNATIVES])
_GAINS_REQUEST = np.isin(_KINDS, [Says.REQUEST, Says.CONFIRM])


def corruption_size(domain: Domain) -> int:
    """How many uniform draws `corrupt` takes."""
    return 3 + 2 * len(domain.counts) + len(domain.items)


def corrupt(domain: Domain, act: UserAct, draws: Array, similar: bool = False) -> UserAct:
    """The act with one error. With `similar`, a value tends to become one that sorts near it."""
    counts, items = domain.counts, np.arange(len(domain.items))
    slots = items[: len(counts)]
    (error, lot, other_lot), fills, moves, asks = jnp.split(draws, 3 + np.arange(3) * len(counts))
    said = act.values != UNSAID
    empty = ~said.any() & ~act.requests.any()
    random_values = below(counts + 1, fills) + ANY

    kind = pick((act.kind != _KINDS) & (_KINDS != Says.GOODBYE), lot)
    item = below(len(items), other_lot)

    def moved(flags: Array, lots: Array, to: np.ndarray) -> Array:
        targets = (items[: len(flags)] + 1 + below(len(items) - 1, lots)) % len(items)
        return (flags & (targets == to[:, None])).any(1)

    if similar:
        signed = 2 * other_lot - 1
        shift = jnp.where(signed < 0, -1, 1) * (1 + below(counts / 2, jnp.abs(signed) ** 3))
    else:
        shift = 1 + below(counts, other_lot)
    shifted = (act.values - ANY + shift) % (counts + 1) + ANY

    # A bare request has no value to get wrong. A check has one, which the tracker never reads.
    error = jnp.where(said.any() | (act.kind == Says.CONFIRM), error, error * _SLOT)
    of_kind = empty | (error < _KIND)
    of_slot = ~of_kind & (error < _SLOT)
    gained = (items == item) & of_kind
    new_kind = jnp.where(of_kind, kind.argmax(), act.kind)
    requests = jnp.where(of_slot, moved(act.requests, asks, items), act.requests & ~of_kind)
    requests |= gained & (kind & _GAINS_REQUEST).any()
    return UserAct(
        kind=new_kind,
        values=first_of(
            (gained[: len(slots)] & (kind & _GAINS_VALUE).any(), random_values),
            (of_slot & moved(said, moves, slots), random_values),
            (of_kind | of_slot, UNSAID),
            (pick(said, lot), shifted),
            otherwise=act.values,
        ),
        # Values of the other items are dropped, and a check is of a value.
        requests=requests & ((new_kind != Says.CONFIRM) | (items < len(slots))),
        denied=act.denied,
    )


class OneHypothesis(NamedTuple):
    """One hypothesis with confidence 1, so errors are invisible."""

    domain: Domain
    error_rate: Array
    patience: tuple[int, ...] = (5,)  # a user's patience starts at one of these

    @property
    def size(self) -> int:
        """How many uniform draws `transmit` takes."""
        return 1 + corruption_size(self.domain)

    def transmit(self, act: UserAct, draws: Array) -> Heard:
        heard = either(draws[0] < self.error_rate, corrupt(self.domain, act, draws[1:]), act)
        return Heard(jax.tree.map(lambda x: x[None], heard), np.ones(1, np.float32))


RANKS = 5
# PyDial's statistics of the DSTC 2 corpus. Rows: the top hypothesis is right; it is wrong.
# The confidences are for each rank, and last for all that is not listed.
_MEANS = np.array(
    [[0.871, 0.103, 0.045, 0.033, 0.027, 0.050], [0.757, 0.179, 0.077, 0.049, 0.037, 0.066]]
)
_SPREADS = np.sqrt(
    [[0.029, 0.010, 0.002, 5e-4, 3e-4, 0.0014], [0.052, 0.014, 0.003, 8e-4, 4e-4, 0.0018]]
)
_LENGTHS = np.cumsum([[0.33, 0.27, 0.17, 0.13], [0.50, 0.11, 0.14, 0.12]], axis=1)
_TRUTH = np.cumsum([0, 0.63, 0.22, 0.10])  # for the true act's rank, when the top one is wrong


class Graded(NamedTuple):
    """Up to five hypotheses, with confidences that hint at which is right."""

    domain: Domain
    error_rate: Array
    patience: tuple[int, ...] = (4, 5)

    @property
    def size(self) -> int:
        return 4 + RANKS * (1 + corruption_size(self.domain))

    def transmit(self, act: UserAct, draws: Array) -> Heard:
        wrong, lots = draws[0] < self.error_rate, draws[4:].reshape(RANKS, -1)

        def row(table: np.ndarray) -> Array:
            return jnp.where(wrong, table[1], table[0])

        truth = wrong * (draws[1] >= _TRUTH).sum()
        listed = np.arange(RANKS) <= (draws[2] >= row(_LENGTHS)).sum()
        acts = jax.vmap(
            lambda rank, lot: either(rank == truth, act, corrupt(self.domain, act, lot, True))
        )(np.arange(RANKS), lots[:, 1:])
        normal = np.sqrt(2) * jax.lax.erf_inv(2 * jnp.append(lots[:, 0], draws[3]) - 1)
        scores = jnp.clip(row(_MEANS) + row(_SPREADS) * normal, 0.01, 0.99)
        return Heard(acts, listed * scores[:RANKS] / scores.sum())


CHANNELS: dict[str, type[OneHypothesis] | type[Graded]] = {
    "single": OneHypothesis,
    "graded": Graded,
}
