"""How a simulated user tends to behave, and the dice for one turn."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from anypref.spaces import Array


class Habits(NamedTuple):
    """Ranges. Each user draws one probability from each."""

    volunteers: Array = (0.2, 0.7)  # adds the next pending statement to an act
    greets: Array = (0.3, 0.7)
    adds_to_yes: Array = (0.2, 0.7)
    declines_more: Array = (0.8, 0.9)  # "no" to "anything else?", where "goodbye" would do
    wants_more: Array = (0.2, 0.3)
    checks: Array = (0.01, 0.3)  # asks whether a venue meets a constraint
    rejects: Array = (0.01, 0.3)
    changes: Array = (0.01, 0.3)
    thanks: Array = (0.01, 0.2)
    okays: Array = (0.01, 0.2)
    states_first: Array = (0.4, 0.6)  # pending statements go before questions
    asks_more: Array = (0.2, 0.4)
    relaxes: Array = (0.5, 0.8)  # a changed constraint becomes "don't care"
    announces: Array = (0.4, 0.6)
    names_venue: Array = (0.01, 0.2)  # in a question
    overlooks: Array = (0.01, 0.2)  # checks a constraint, where a correction was due
    negates: Array = (0.3, 0.5)  # corrects with "no, Y"
    denies: Array = (0.3, 0.5)  # corrects with "not X but Y"


RANGES = np.array(Habits(), np.float32)
_SINGLES = 5  # the uniform draws that end `Dice`


class Dice(NamedTuple):
    does: Habits  # whether each habit shows this turn, given the occasion
    check: Array  # a uniform draw, and the chance of a check for each thing that is stated
    check_odds: Array
    run: Array  # how many pending statements would be volunteered
    further: Array  # bool [I]: the items that would be added to a question
    leave: Array  # this and the rest are uniform draws
    slot: Array
    value: Array
    item: Array
    venue: Array


def dice_size(slots: int, items: int) -> int:
    return len(RANGES) + _SINGLES + slots + 1 + items


def roll(habits: Array, draws: Array, slots: int) -> Dice:
    ends = np.cumsum([len(RANGES), _SINGLES, slots + 1])
    own, singles, chain, extras = (
        draws[a:b] for a, b in zip([0, *ends], [*ends, None], strict=True)
    )
    odds, lots = Habits(*habits), Habits(*own)
    # Each of these three follows an alternative that excludes it, so the two share one draw.
    does = Habits(*(own < habits))._replace(
        changes=lots.rejects < odds.rejects + odds.changes,
        okays=lots.thanks < odds.thanks + odds.okays,
        denies=lots.negates < odds.negates + odds.denies,
    )
    run = jnp.append(chain < odds.volunteers, False).argmin()
    return Dice(does, lots.checks, odds.checks, run, extras < odds.asks_more, *singles)
