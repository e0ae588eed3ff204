"""Pick among candidates for a goal, and test the pick on episodes that had no part in picking."""

from collections.abc import Callable

import numpy as np

from anypref.agent.selection import Policies
from anypref.errors import AnyprefError
from anypref.evaluation.trials import Trials, draw_seeds
from anypref.front.goal import Goal
from anypref.front.intervals import Estimate

# A test is a first look at a candidate on fresh episodes and, if that is close, a second look.
# These multiples of the step budget pay for one first look, and for all the second looks.
TESTING, SPARE = 0.2, 1.2
SCREENINGS, LOOKS = 64, 2
# For each test, by how many standard errors an untested candidate is taken to be worse than it
# looks. The first tests go to candidates near the bounds, and the last ones to safe candidates.
BOLD, SAFE = (-0.5, 0.5, 1.5), (2.0, 3.0)
ATTEMPTS = len(BOLD) + len(SAFE)
RISK = 0.01  # the chance that any look of any test passes a policy that misses a bound
TAIL = RISK / ATTEMPTS / LOOKS  # each look's share of it, by Bonferroni's correction
RACERS = 32  # the candidates that successive halving starts with
ONE_SIGMA = 0.16  # a normal distribution's tail beyond one standard deviation
# The most episodes in a first look. A task that seems deterministic may still hide a rare event.
MOST, MOST_DETERMINISTIC = 4096, 1024


class Contest:
    """The candidates in `table`, and the tests that they have had.

    `whole` says which policies were played far enough to count. `episodes` fixes a test's size,
    and that many `searches` share RISK.
    """

    def __init__(
        self,
        trials: Trials,
        table: Policies,
        goal: Goal,
        budget: int,
        episodes: int | None,
        whole: Callable[[Policies], np.ndarray],
        rng: np.random.Generator,
        searches: int = 1,
    ) -> None:
        self.tail = TAIL / searches
        self.trials, self.table, self.goal, self.whole, self.rng = trials, table, goal, whole, rng
        self.fresh = np.zeros(len(table), bool)  # the rows that hold a test's episodes alone
        least, most = (32, MOST) if trials.tails.chance else (2, MOST_DETERMINISTIC)
        self.first_look = episodes or int(np.clip(TESTING * budget / trials.length, least, most))
        # The episodes left for second looks. There are none if the user fixed a test's size.
        self.spare = 0 if episodes else int(min(SPARE * budget / trials.length, 8 * MOST))

    @property
    def most(self) -> int:
        """The episodes that the next test may take in both looks."""
        return self.first_look + self.spare // 2

    def screen(self, budget: float) -> None:
        """Double the episodes of the most promising candidate, until one stays best with enough."""
        start, enough = self.trials.simulator.steps, self.first_look // 2
        for count in range(SCREENINGS):
            used = max((self.trials.simulator.steps - start) / budget, count / SCREENINGS)
            rows = self._promising(caution=2 * used - 1)
            rows = rows[self.table.episodes[rows] < enough]
            if used >= 1 or not len(rows):
                break
            seeds = draw_seeds(self.rng, max(int(self.table.episodes[rows].min()), enough // 8))
            self._keep(self.trials.extend(self.table, rows, seeds))

    def race(self, more: Policies, budget: float) -> None:
        """Add candidates, and find the safest untested ones by successive halving."""
        self.fresh = np.append(self.fresh, np.zeros(len(more), bool))
        self._keep(Policies.join(self.table, more))
        untested, rounds = ~self.fresh, RACERS.bit_length() - 1
        for index in range(rounds):
            values = self.table.estimate(self.goal.discounted).mean
            room = self.goal.room(values, 0 * values).min(axis=1)
            ranked = np.flatnonzero(untested)[np.argsort(-room[untested], kind="stable")]
            if not len(rows := ranked[: RACERS >> index]):
                break
            count = np.clip(budget / rounds / len(rows) / self.trials.length, 2, self.first_look)
            self.table = self.trials.extend(self.table, rows, draw_seeds(self.rng, int(count)))
        self._keep(self.table)

    def near(self) -> bool:
        """Whether any candidate may yet meet the bounds."""
        estimate = self._estimate()
        optimistic = -estimate.margins(self.tail)[::-1]
        return bool((self.goal.room(estimate.mean, optimistic) >= 0).all(axis=1).any())

    def shares(self) -> np.ndarray | None:
        """The tested policies' shares in the best answer that passed, if any did."""
        estimate, fresh = self._estimate(), self.fresh
        margins = estimate.margins(self.tail)
        return self.goal.solve(estimate.mean[fresh], margins[:, fresh]) if fresh.any() else None

    def result(self) -> tuple[Policies, np.ndarray]:
        """The tested policies and their `shares`. Raises UnmetError if no answer passed."""
        if (shares := self.shares()) is not None:
            return self.trials.tails.widen(self.table)[self.fresh], shares
        estimate = self._estimate()
        values, margins = estimate.mean, estimate.margins(self.tail)
        # Those never tested may look good by luck, and would make the refusal contradict itself.
        shown = self.fresh | (self.goal.room(values, margins) < 0).any(axis=1)
        shown |= not shown.any()
        raise self.goal.refusal(values[shown], margins[:, shown], "measured", self.tail)

    def test(self, cautions: tuple[float, ...]) -> None:
        """Test the best answer on fresh episodes, at each caution, until all of it is tested."""
        for caution in cautions:
            rows = self._promising(caution)
            if not len(untested := rows[~self.fresh[rows]]):
                break
            tested = self.trials.repeat(self.table[untested], draw_seeds(self.rng, self.first_look))
            self.table, self.fresh[untested] = self.table.put(untested, tested), True
            if len(rows) == 1 and (more := self._second_look(rows[0])):
                self.table = self.trials.extend(self.table, rows, draw_seeds(self.rng, more))
                self.spare -= more
            self._keep(self.table)

    def _second_look(self, row: int) -> int:
        """The further episodes that would settle a close call, or 0 if it is none or hopeless."""
        estimate = self._estimate()

        def clears(episodes: int) -> bool:
            margins = estimate.projected(episodes).margins(self.tail)
            return bool((self.goal.room(estimate.mean, margins)[row] >= 0).all())

        if not self.spare or clears(self.first_look) or not clears(4 * self.most):
            return 0
        episodes = 2 * self.first_look
        while episodes < self.most and not clears(episodes // 2):  # twice what would just do
            episodes *= 2
        return min(episodes, self.most) - self.first_look

    def _promising(self, caution: float) -> np.ndarray:
        """The rows of the best answer that should pass, if untested ones are `caution` σ worse."""
        estimate, fresh = self._estimate(), self.fresh[:, None]
        margins = np.where(
            fresh, estimate.margins(self.tail), estimate.projected(self.most).margins(self.tail)
        )
        sigma = estimate.margins(ONE_SIGMA) * ~fresh
        for level in np.arange(caution, -3.5, -1):
            # A negative level is optimism, which takes the margin on the mean's other side.
            shift = level * (sigma if level > 0 else sigma[::-1])
            if (shares := self.goal.solve(estimate.mean, margins + shift)) is not None:
                return np.flatnonzero(shares)
        return np.zeros(0, int)

    def _estimate(self) -> Estimate:
        return self.trials.tails.widen(self.table).estimate(self.goal.discounted)

    def _keep(self, table: Policies) -> None:
        if not (rows := self.whole(table)).any():
            raise AnyprefError(
                f"Every candidate had an episode that had not ended after "
                f"{self.trials.simulator.cap:,} steps, so none has totals. Use --discounted, or "
                "give the task a time limit."
            )
        self.table, self.fresh = table[rows], self.fresh[rows]
