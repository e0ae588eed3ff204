import re

import numpy as np
import pytest

from anypref import AnyprefError
from anypref.derived import read_definitions
from anypref.expression import Expression
from anypref.front.goal import Goal
from anypref.front.intervals import cvar_terms

VALUES = {"fish": 3.0, "wood": 9.0, "yield": -2.0, "fuel cost": 4.0, "grid.kWh": 5.0, "0": 7.0}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("min(fish, wood // 2)", 3),
        ("max(fish, wood, 10) - 2 * -fish", 16),
        ("sqrt(wood) + log(exp(fish)) + abs(yield)", 8),
        ("fish ** 2 / wood + wood % 2", 2),
        ("yield < 0", 1),
        ("0 < fish < 2", 0),
        ("(fish > 1) + (wood > 1)", 2),
        ("fish > 5 or not wood > 10", 1),
        ("fish if wood >= 9 and fish != 0 else 0", 3),
        ("'fuel cost' * grid.kWh + '0'", 27),
        ("  fish\n + 1", 4),
    ],
)
def test_an_expression_has_its_value(text, value):
    arrays = {name: np.full(2, x) for name, x in VALUES.items()}
    assert Expression(text, VALUES)(arrays) == pytest.approx([value] * 2)


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("min(fish, wod)", "Did you mean 'wood'", 10),
        ("fish + mni(fish, wood)", "Did you mean 'min'", 7),
        ("fish + min(wood)", "two values or more", 7),
        ("fish ^ 2", r"power with \*\*", 0),
        ("fish = 2", "Compare with ==", 5),
        ("1 + cvar(fish, 0.1)", "many episodes", 4),
        ("'é' + 1", "Unknown objective", 0),
        ("3", "names no objective", 0),
        ("fish + wood[0]", "can hold", 7),
        ("fish + [wood]", "can hold", 7),
        ("fish.__class__", "Unknown objective", 0),
        ("__import__('os').getcwd()", "can hold", 0),
        ("open('notes.txt', 'w')", "Unknown function", 0),
    ],
)
def test_a_bad_expression_is_pointed_at(text, message, place):
    with pytest.raises(AnyprefError, match=message) as caught:
        Expression(text, VALUES)
    assert str(caught.value).splitlines()[-2:] == [f"  {text}", " " * (2 + place) + "^"]


def test_huge_expressions_end_at_once():
    assert Expression("fish + 9 ** 9 ** 9 ** 9", VALUES)(VALUES) == np.inf
    for text in ("fish + " * 1000 + "1", "(" * 240 + "fish" + ")" * 240):
        with pytest.raises(AnyprefError):
            Expression(text, VALUES)


@pytest.mark.parametrize("given", ["fish<=2", "fish==2", "=fish", ["a=fish", "a=wood"], {"a": 3}])
def test_a_definition_needs_a_name_of_its_own(given):
    with pytest.raises(AnyprefError, match=re.compile("name|Derive", re.IGNORECASE)):
        read_definitions(given)


@pytest.mark.parametrize("count", [5, 30, 2000])
def test_cvar_terms_never_flatter_and_converge(count):
    samples = np.random.default_rng(0).random((400_000 // count, count))
    mean = cvar_terms(samples, samples > -1, 0.1).mean()
    assert mean < 0.05 + 0.002 and (count < 2000 or mean > 0.05 - 0.002)


@pytest.mark.parametrize("formula", ["min(a, b)", "log(a) + log(b)", "sqrt(a * b)"])
@pytest.mark.parametrize("seed", range(5))
def test_a_fair_mixture_is_as_good_as_brute_force(formula, seed):
    rng = np.random.default_rng(seed)
    means = rng.random((5, 3)) ** 2
    bound = {"c": float(means[:, 2].mean())}
    goal = Goal.read("abc", Expression(formula, "abc"), bound, mix=True)
    found = goal.solve(means, 0 * means) @ means
    tried = rng.dirichlet(np.full(5, 0.3), 50_000) @ means
    assert found[2] >= bound["c"] - 1e-9
    assert goal.value(found) >= goal.value(tried[tried[:, 2] >= bound["c"]]).max() - 1e-4
