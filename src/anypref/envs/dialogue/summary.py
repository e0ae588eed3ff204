"""What a belief implies about the table, and the observation that a policy gets of both."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.envs.dialogue.domain import ANY, SPARE_NAMES, UNSAID, Domain
from anypref.envs.dialogue.tracker import Belief, Discourse, Method, found_nothing
from anypref.spaces import Array

DEPTHS = 5  # the table is searched with the 1, 2, ... most confident slots, and at least 5 times


class Summary(NamedTuple):
    top: Array  # [S + 1]: the likeliest value of each search slot and the name, "unknown" aside
    accepted: Array  # [S + 1]: that value where it is believed, else UNSAID
    matches: Array  # bool [V]: the venues with the accepted values
    searches: Array  # bool [depths, 5]: 0, 1, 2 to 4, or more matches; separable

    @property
    def separable(self) -> Array:
        """Whether another question could tell the matches apart."""
        return self.searches[-1, -1]


class View(NamedTuple):
    """The blocks of an observation, in order."""

    values: list[Array]  # for each search slot and the name: unknown, don't care, each value
    method: Array
    discourse: Array
    requests: Array
    last: Array  # the last act found no match; it named a venue
    searches: Array


def summarise(domain: Domain, belief: Belief) -> Summary:
    slots = domain.name_item
    best, top = belief.values.max(1), belief.values.argmax(1) + ANY
    believed = (best > 1 - belief.values.sum(1)) & (best > 1 / (domain.counts + 2 - 0.1))
    accepted = jnp.where(believed, top, UNSAID)

    sure = jnp.where(believed, best, 0)[:slots]
    ahead = (sure > sure[:, None]) | ((sure == sure[:, None]) & np.tri(slots, k=-1, dtype=bool))
    depths = np.arange(max(DEPTHS, slots))[:, None]
    wanted = jnp.where(ahead.sum(1) <= depths, accepted[:slots], UNSAID)[:, :, None]
    table = domain.codes.T
    matches = ((wanted < 0) | (wanted == table)).all(1)  # [depths, V]
    first = jnp.asarray(domain.codes)[matches.argmax(1)][:, :, None]
    separable = (matches[:, None] & (table != first) & (wanted != ANY)).any((1, 2))
    count = matches.sum(1, keepdims=True)
    bands = (count >= np.array([0, 1, 2, 5])) & (count <= np.array([0, 1, 4, len(domain.venues)]))
    return Summary(top, accepted, matches[-1], jnp.column_stack([bands, separable]))


def observe(domain: Domain, belief: Belief, summary: Summary) -> Array:
    rows = jnp.column_stack([1 - belief.values.sum(1), belief.values])
    blocks = [
        *(rows[slot, : count + 2] for slot, count in enumerate(domain.counts)),
        belief.method,
        belief.discourse,
        belief.requests,
        jnp.stack([found_nothing(belief.last), belief.last.venue != UNSAID]),
        summary.searches.ravel(),
    ]
    if belief.grounding is not None:
        blocks.append(belief.grounding.observed(summary.accepted[:-1]))
    return jnp.clip(jnp.concatenate(blocks, dtype=jnp.float32), 0, 1)


def block_sizes(domain: Domain) -> list[int]:
    searches = 5 * max(DEPTHS, len(domain.slots))
    counts = (domain.counts + 2).tolist()
    return [*counts, len(Method), len(Discourse), len(domain.items), 2, searches]


def view(domain: Domain, observation: Array) -> View:
    ends = np.cumsum(block_sizes(domain))
    blocks = [observation[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    return View(blocks[:-5], *blocks[-5:])


def describe(domain: Domain, observation: np.ndarray) -> str:
    """An observation in words, for a person who teaches."""
    seen, beliefs = view(domain, observation), []
    for item, values in enumerate([*domain.values, domain.names + ("no venue's",) * SPARE_NAMES]):
        names, block = ["unknown", "don't care", *values], seen.values[item]
        beliefs.append(f"{domain.items[item]}: {names[block.argmax()]} ({block.max():.0%})")
    asked = [domain.items[item] for item in np.flatnonzero(seen.requests > 0.5)]
    matches = ("no", "1", "2 to 4", "over 4")[seen.searches[-5:-1].argmax()]
    return (
        f"{', '.join(beliefs)}\n"
        f"Searching: {Method(seen.method.argmax()).name.lower()}, with {matches} matches. "
        f"Asked for: {', '.join(asked) or 'nothing'}. "
        f"Other act: {Discourse(seen.discourse.argmax()).name.lower()}."
    )
