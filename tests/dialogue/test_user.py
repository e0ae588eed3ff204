"""The simulated user and the error channels, against the probabilities that define them."""

import jax
import numpy as np
import pytest

from anypref.envs.dialogue.acts import Replies, Says, UserAct
from anypref.envs.dialogue.channels import Graded, OneHypothesis
from anypref.envs.dialogue.domain import ANY, UNSAID
from anypref.envs.dialogue.generated import generated_domain
from anypref.envs.dialogue.goals import possible_goals
from anypref.envs.dialogue.habits import dice_size, roll
from anypref.envs.dialogue.reactions import react
from anypref.envs.dialogue.tracker import start
from anypref.envs.dialogue.user import new_user, succeeded, user_size

N = 4000
DOMAIN = generated_domain()
GOALS = possible_goals(DOMAIN)
FOOD, AREA, PRICE, NAME, ADDRESS, PHONE = range(6)
GOAL = [*DOMAIN.codes[0, :2].tolist(), ANY]  # venue 0 meets it
OFFER = {"venue": 0, "values": DOMAIN.codes[0], "items": np.arange(9) <= NAME}


def uniform(size, seed=0):
    return np.random.default_rng(seed).random((N, size), np.float32)


def flags(size, *places):
    return np.isin(np.arange(size), places)


def near(share):
    return pytest.approx(share, abs=0.025)


@jax.jit
@jax.vmap
def turn(user, act, repeated, draws):
    user, said = react(DOMAIN, user, act, repeated, roll(user.habits, draws, 3))
    return user, said, succeeded(DOMAIN, user)


@pytest.fixture(scope="module")
def users():
    make = jax.jit(jax.vmap(lambda draws: new_user(DOMAIN, GOALS, draws)))
    return jax.tree.map(np.asarray, make(uniform(user_size(DOMAIN), 1)))


@pytest.fixture
def tell(users):
    """Tell N users with one goal the same thing. They have made all their statements."""

    def spread(tree, changes):
        cast = {
            name: np.broadcast_to(value, old.shape).astype(old.dtype)
            for name, value in changes.items()
            for old in [getattr(tree, name)]
        }
        return tree._replace(**cast)

    def run(kind, act=(), repeated=False, **mind):
        usual = {"goal": GOAL, "pending": False, "wanted": flags(9, NAME, PHONE)}
        usual["used"] = np.c_[GOAL] == np.arange(91)
        silent = jax.tree.map(lambda x: np.broadcast_to(x, (N, *x.shape)), start(DOMAIN).last)
        inputs = spread(users, usual | mind), spread(silent, {"kind": kind, **dict(act)})
        result = turn(*inputs, np.full(N, repeated), uniform(dice_size(3, 9)))
        return jax.tree.map(np.asarray, result)

    return run


def test_goals_match_two_or_three_venues_and_ask_one_to_three_things(users):
    matches = ((users.goal[:, None] == DOMAIN.codes) | (users.goal[:, None] == ANY)).all(2).sum(1)
    assert set(matches) == {2, 3} and len(np.unique(users.goal, axis=0)) == len(GOALS)
    assert users.wanted[:, NAME].all() and not users.wanted[:, :NAME].any()
    assert np.bincount(users.wanted.sum(1)) / N == near([0, 0.39, 0.39, 0.22])


def test_the_opening_volunteers_a_run_of_statements(tell):
    user, said, _ = tell(Replies.HELLO, pending=True)
    assert (said.kind == Says.HELLO).mean() == near(0.5)
    stated = said.values[:, :3] != UNSAID
    assert (said.values[:, :3] == GOAL)[stated].all() and (user.pending[:, :3] == ~stated).all()
    counts = stated[said.kind == Says.INFORM].sum(1)
    # The first three moments of a probability that is uniform on 0.2 to 0.7.
    assert [(counts >= k).mean() for k in (1, 2, 3)] == near([0.45, 0.223, 0.119])


def test_a_request_gets_the_goal_value_unless_a_question_is_open(tell):
    said = tell(Replies.REQUEST, {"slot": PRICE})[1]
    assert (said.kind == Says.INFORM).all() and (said.values == [-2, -2, ANY, -2]).all()
    said = tell(Replies.REQUEST, {"slot": PRICE}, venue=7, answered=flags(9, NAME))[1]
    assert (said.requests == flags(9, PHONE)).all() and (said.values == [-2, -2, -2, 7]).all()


def test_a_confirmation_is_affirmed_or_corrected(tell):
    anything = tell(Replies.CONFIRM, {"slot": PRICE, "values": [UNSAID, UNSAID, 1]})[1]
    assert (anything.kind == Says.AFFIRM).all()
    said = tell(Replies.CONFIRM, {"slot": FOOD, "values": [GOAL[FOOD] + 1, UNSAID, UNSAID]})[1]
    kinds = (Says.CONFIRM, Says.NEGATE, Says.DENY, Says.INFORM)
    assert [(said.kind == kind).mean() for kind in kinds] == near([0.105, 0.358, 0.358, 0.179])
    assert (said.values[said.kind != Says.CONFIRM, FOOD] == GOAL[FOOD]).all()


def test_the_first_offer_may_be_rejected_or_change_the_goal_and_later_ones_not(tell):
    user, said, won = tell(Replies.OFFER, OFFER)
    kinds = (Says.ALTERNATIVES, Says.THANKS, Says.OKAY, Says.REQUEST)
    assert [(said.kind == kind).mean() for kind in kinds] == near([0.31, 0.072, 0.072, 0.545])
    assert ((user.venue == 0) == (said.kind != Says.ALTERNATIVES)).all() and not won.any()
    hidden = (user.goal != GOAL) & (user.goal != ANY) & (said.values[:, :3] == UNSAID)
    assert hidden.any() and (user.wanted[:, :3] == hidden).all()
    assert (tell(Replies.OFFER, OFFER, reconsidered=True)[0].venue == 0).all()


def test_an_answer_wins_for_the_right_venue_only(tell):
    holding = {"venue": 0, "answered": flags(9, NAME), "reconsidered": True}
    answer = {"venue": 0, "items": flags(9, NAME, PHONE)}
    _, said, won = tell(Replies.ANSWER, answer, **holding)
    assert won.all() and (said.kind == Says.CONFIRM).mean() == near(0.155)
    other = (DOMAIN.codes[:, FOOD] != GOAL[FOOD]).argmax()
    assert not tell(Replies.ANSWER, answer | {"venue": other}, **holding)[2].any()
    user, said, won = tell(Replies.ANSWER, answer, **holding, rejected=flags(110, 0))
    assert (said.kind == Says.ALTERNATIVES).all() and not won.any() and not user.answered.any()


def test_correcting_a_guess_clears_the_answers_too(tell):
    guess = {"slot": FOOD, "values": [GOAL[FOOD] + 1, UNSAID, UNSAID]}
    user, _, won = tell(Replies.CONFIRM, guess, venue=0, answered=True)
    assert not user.answered.any() and not won.any()
    assert tell(Replies.CONFIRM, guess | {"values": GOAL}, venue=0, answered=True)[2].all()


def test_another_venue_clears_the_answers(tell):
    user = tell(Replies.OFFER, OFFER, venue=5, answered=True, reconsidered=True)[0]
    assert (user.answered == OFFER["items"]).all()


def test_no_match_changes_a_quoted_slot_and_says_so(tell):
    user, said, _ = tell(Replies.NO_MATCH, {"values": [GOAL[FOOD], UNSAID, UNSAID]}, rejected=True)
    assert (said.kind == Says.ALTERNATIVES).all() and not user.rejected.any()
    assert (said.values[:, FOOD] == user.goal[:, FOOD]).all() and (
        user.goal[:, 1:] == GOAL[1:]
    ).all()
    assert (user.goal[:, FOOD] == ANY).mean() == near(0.65) and len(set(user.goal[:, FOOD])) > 85


def test_with_no_other_venue_the_user_settles_for_a_listed_one(tell):
    act = {"values": [GOAL[FOOD], UNSAID, UNSAID], "listed": flags(110, 0, 9)}
    user = tell(Replies.NO_OTHER, act, rejected=flags(110, 0))[0]
    assert (user.venue == 9).all() and (user.goal == [GOAL[FOOD], ANY, ANY]).all()
    user = tell(Replies.NO_OTHER, act, rejected=act["listed"])[0]
    assert set(user.venue) == {0, 9} and not user.rejected.any()


def test_anything_else(tell):
    done = tell(Replies.MORE, venue=0, answered=True)[1].kind
    assert (done == Says.NEGATE).mean() == near(0.85) and set(done) == {Says.NEGATE, Says.GOODBYE}
    said = tell(Replies.MORE)[1]
    assert (said.kind == Says.AFFIRM).mean() == near(0.25)
    assert (said.values[said.kind != Says.AFFIRM] == [*GOAL[:2], UNSAID, UNSAID]).all()


def test_patience(tell):
    user, said, _ = tell(Replies.REQUEST, {"slot": FOOD}, repeated=True, patience=2)
    assert (user.patience == 1).all() and (said.kind == Says.INFORM).all()
    assert (tell(Replies.NULL, patience=1, pending=True)[1].kind == Says.GOODBYE).all()
    said = tell(Replies.CONFIRM, {"values": [GOAL[FOOD] + 1, UNSAID, UNSAID]}, patience=2)[1]
    assert (said.kind == Says.GOODBYE).mean() == near(0.36)


def listener(channel):
    transmit = jax.jit(jax.vmap(channel.transmit, (None, 0)))

    def send(kind, food=UNSAID, requests=()):
        values, nothing = np.int32([food, -2, -2, -2]), np.full(4, UNSAID, "i")
        act = UserAct(np.int32(kind), values, flags(9, *requests), nothing)
        acts, confidences = jax.tree.map(np.asarray, transmit(act, uniform(channel.size)))
        same = (acts.values == values).all(2) & (acts.requests == act.requests).all(2)
        return acts, confidences, same & (acts.kind == kind)

    return send


def test_one_hypothesis_is_wrong_in_one_of_three_ways():
    send = listener(OneHypothesis(DOMAIN, 0.8))
    acts, confidences, right = send(Says.INFORM, food=3)
    assert (confidences == 1).all() and right.mean() == near(0.2)
    kind, food = acts.kind[~right], acts.values[~right][:, FOOD]
    of_kind, of_value = kind != Says.INFORM, (kind == Says.INFORM) & (food != UNSAID)
    assert [of_kind.mean(), of_value.mean()] == near([0.188, 0.508])
    assert set(food[of_value]) == set(range(ANY, 91)) - {3}
    acts, _, right = send(Says.THANKS)
    assert set(acts.kind[~right]) == set(Says) - {Says.THANKS, Says.GOODBYE}
    acts, _, right = send(Says.REQUEST, requests=[PHONE])
    moved = acts.requests[~right & (acts.kind == Says.REQUEST)]
    assert right.mean() == near(0.2) and (moved.sum(1) == 1).all() and not moved[:, PHONE].any()


@pytest.mark.slow
def test_graded_hypotheses():
    acts, confidences, right = listener(Graded(DOMAIN, 0.5))(Says.INFORM, food=40)
    top, listed = right[:, 0], confidences > 0
    assert top.mean() == near(0.5) and right.sum(1).max() == 1 and confidences.sum(1).max() < 1
    assert right[~top, 1:3].mean(0) == near([0.63, 0.22])
    assert np.bincount(listed[top].sum(1)) / top.sum() == near([0, 0.33, 0.27, 0.17, 0.13, 0.10])
    assert confidences[top, 0].mean() > confidences[~top, 0].mean() + 0.08
    foods = acts.values[~right & (acts.kind == Says.INFORM)][:, FOOD]
    assert np.median(np.abs(foods[foods != UNSAID] - 40)) < 10  # 23 if all were as likely
