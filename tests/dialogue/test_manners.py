"""Coherence and clarity, on cases worked by hand, and their conflict with brevity."""

import jax
import numpy as np
import pytest

from anypref.envs.dialogue.acts import Says, hear_plainly
from anypref.envs.dialogue.env import OBJECTIVES, RestaurantDialogue
from anypref.envs.dialogue.manners import clarity, coherence
from anypref.envs.dialogue.trials import Trials
from anypref.errors import AnyprefError

ROWS = [
    dict(zip(("name", "food", "area", "phone"), row, strict=True))
    for row in [("Ash", "pies", "north", "1"), ("Elm", "pies", "south", "2")]
] + [{"name": "Yew", "food": "soup", "area": "south", "phone": "3"}]
ENV = RestaurantDialogue(database=ROWS, search_columns="food,area", objectives=OBJECTIVES)
SYSTEM = ENV.system
FOOD, AREA, NAME, PHONE = range(4)
hear, speak, believed = map(jax.jit, (SYSTEM.hear, SYSTEM.speak, SYSTEM.believed))


def paid(*turns):
    """Coherence and clarity for each pair of a user's act and the system's action."""
    belief, stated, rewards = SYSTEM.start(), np.zeros(2, bool), []
    for said, action in turns:
        heard = hear_plainly(ENV.domain, *said)
        before, said = hear(belief, heard), jax.tree.map(lambda x: x[0], heard.acts)
        stated |= said.values[:2] >= 0
        belief, act = speak(before, SYSTEM.action_names.index(action))
        clear = clarity(before.grounding, believed(before), act)
        rewards.append((int(coherence(stated, said, act)), int(clear)))
    return rewards


PIES, SOUP, SOUTH = ((Says.INFORM, values) for values in ({FOOD: 0}, {FOOD: 1}, {AREA: 1}))
YES, QUESTION = (Says.AFFIRM,), (Says.REQUEST, None, [PHONE])


def test_asking_for_what_was_said_is_incoherent_and_confirming_it_is_not():
    assert paid((PIES, "request food"), (PIES, "request area"), (SOUTH, "confirm food")) == [
        (-1, 0),
        (0, 0),
        (0, 0),
    ]


@pytest.mark.parametrize(
    ("said", "action", "reward"),
    [
        (QUESTION, "answer", 0),
        (QUESTION, "more", -1),
        (QUESTION, "request food", -2),
        ((Says.ALTERNATIVES,), "alternative", 0),
        ((Says.ALTERNATIVES,), "confirm food", -1),
    ],
)
def test_ignoring_a_question_is_incoherent(said, action, reward):
    assert paid((PIES, "offer"), (said, action))[1] == (reward, 0)


def test_clarity_pays_once_for_each_value_that_was_read_back_before_the_search():
    careful = [(PIES, "confirm food"), (SOUTH, "confirm area"), (YES, "offer"), (YES, "offer")]
    assert [clear for _, clear in paid(*careful)] == [0, 0, 2, 0]
    too_late = [(PIES, "offer"), (YES, "confirm food"), (YES, "offer")]
    changed = [(PIES, "confirm food"), (SOUP, "offer")]
    assert not any(clear for _, clear in paid(*too_late) + paid(*changed))


def test_the_objectives_come_as_listed_and_the_default_pair_keeps_its_observation():
    assert RestaurantDialogue(objectives="success, brevity").observation_space.shape == (268,)
    env = RestaurantDialogue(objectives=["clarity", "brevity"])
    assert env.objective_names == ("clarity", "brevity") and env.observation_space.shape == (277,)
    for given, message in [(["humour"], "humour"), ([], "List some"), (["brevity"] * 2, "once")]:
        with pytest.raises(AnyprefError, match=message):
            RestaurantDialogue(objectives=given)


@pytest.mark.slow
def test_reading_back_costs_turns_and_earns_clarity():
    trials = Trials(RestaurantDialogue(objectives=OBJECTIVES))

    def careful(obs, mask):
        known, used = obs[:, -6:-3] > 0, obs[:, -3:] > 0
        due = mask[:, 3:6] & ~known & ~used
        return np.where(due.any(axis=1), 3 + due.argmax(axis=1), trials.simple(obs, mask))

    hurried, slow = (trials.play(policy, 300).mean(axis=0) for policy in (trials.simple, careful))
    assert hurried[3] == 0 and slow[3] > 1.5 and slow[0] < hurried[0] - 1.5
    assert -2 < hurried[2] < 0
