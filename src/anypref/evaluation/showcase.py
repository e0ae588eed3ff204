"""Play what the results show beside the front: typical episodes, constant actions and rules."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.envs.task import Task
from anypref.errors import AnyprefError
from anypref.evaluation.playback import Playback
from anypref.evaluation.recorder import sample_count, typical
from anypref.evaluation.rollout import TRACED_INPUTS, Act, Player, Rollouts, by_model
from anypref.evaluation.rules import by_constant, constant_actions
from anypref.evaluation.trials import draw_seeds
from anypref.evaluation.versus import against_constants, front_ranges, importances
from anypref.spec import Spec
from anypref.store.secrets import scrubbed

# The steps that are traced: at most of one episode, at most in all, and at least of one episode.
TRACE, ALL_TRACES, SHORT_TRACE = 400, 12_000, 50
# The steps for screening constant actions and for paired episodes, unless episodes are long.
ALL_SCREENING, ALL_PAIRS = 4_000, 8_000
TRACING, SCREENING = 0.35, 0.4  # shares of the steps that are left
CONSTANTS, SCREENED = 32, 4  # the most constant actions to try, and the episodes for each
FEWEST_PAIRS, PAIRS, STEADY_PAIRS = 8, 32, 3  # paired episodes: with noise, and without any
PAIRED_POLICIES = 8  # the most that are compared with constant actions on a noisy task
SHOWN_INPUTS = 12  # the most elements of the observation that a trace keeps


def paired_seeds(count: int) -> list[int]:
    """Those that `anypref run` uses by default. Training and measuring use none of them."""
    return draw_seeds(np.random.default_rng([0, 3]), count)


@dataclass
class Showcase:
    """Call `after_measuring` or `afresh`, and then read `playback` and `constants`."""

    player: Player
    model: Model
    table: Policies
    length: float  # of a usual episode
    task: Task

    def __post_init__(self) -> None:
        table, space, names = self.table, self.model.spec.actions, self.task.offers("action_names")
        self.noisy = sample_count(table) > 1
        if names is None or len(names) != space.size or space.continuous:
            names = space.table().tolist() if space.words else ()
        nothing = np.zeros((2, 0, 1, table.returns.shape[1]))
        self.playback = Playback(
            table.condition, nothing[0], np.zeros(0, int), nothing, nothing, []
        )
        self.playback = replace(self.playback, action_names=[*map(str, names)])
        self.constants: dict[str, Any] = {"tried": 0}

    def after_measuring(self, samples: np.ndarray, seeds: np.ndarray) -> None:
        """Within the player's steps. `samples` are episodes of measuring, from `seeds`."""
        try:
            self._trace_typical(samples, seeds)
            actions, cost = self._screen()
            if not len(actions):
                return
            table = self.table
            if self.noisy:
                most = (self.player.room / FEWEST_PAIRS - cost) / self.length
                wanted = _by_frequency(table.best(self._weights()))
                rows = wanted[: int(np.clip(most, 2, PAIRED_POLICIES))]
                cost += len(rows) * self.length
                count = min(self.player.room / cost, np.clip(ALL_PAIRS / cost, FEWEST_PAIRS, PAIRS))
                sums = self._play_policies(rows, paired_seeds(int(count)))
            else:
                rows, count = np.arange(len(table)), min(self.player.room / cost, STEADY_PAIRS)
                totals = np.where(table.played_out[:, None], table.estimate(False).mean, np.nan)
                sums = np.stack([table.returns, totals])[:, :, None]
            self._pair(rows, sums, actions, paired_seeds(int(count)))
        except AnyprefError as fault:  # a failing baseline must not lose the measured agent
            self.constants["error"] = scrubbed(str(fault), self.task.env_args)

    def afresh(self, episodes: int) -> None:
        """Every policy and the best constant actions, on that many episodes."""
        rows, seeds = np.arange(len(self.table)), paired_seeds(episodes)
        sums = self._play_policies(rows, seeds if self.noisy else seeds[:1])
        if np.isnan(sums[0]).any():
            raise _undefined("a policy")
        shown = sums[int(self.table.played_out.all() and not np.isnan(sums[1]).any())]
        shown = shown[:, : sample_count(self.table)]
        self._trace_typical(shown, np.tile(seeds, (len(rows), 1)))
        self.playback = replace(self.playback, rows=rows, policies=sums)
        try:
            self._pair(rows, sums, self._screen()[0], seeds)
        except AnyprefError as fault:
            self.constants["error"] = scrubbed(str(fault), self.task.env_args)

    def add_rules(self, player: Player, rules: Mapping[str, Act], episodes: int) -> None:
        """After `afresh`. `player` has the environment's own observations and actions."""
        played = [player.each(act, 1, paired_seeds(episodes))[0] for act in rules.values()]
        for name, sums in zip(rules, played, strict=True):
            if np.isnan(sums[0]).any():
                raise _undefined(f"the baseline {name}")
        before = self.playback
        constants = [before.baselines] if before.names else []
        self.playback = replace(
            before,
            baselines=np.concatenate([*played, *constants], axis=1),
            names=[*rules, *before.names],
            rules=len(rules),
        )
        if player.spec.observations == self.player.spec.observations:  # not so for a log's words
            seeds, shown = np.unique(self._seeds, return_inverse=True)
            traces = [player.play(act, 0 * seeds, seeds, self._traced) for act in rules.values()]
            every = [self._traces, *((rollouts, shown) for rollouts in traces)]
            self.playback = _with_traces(self.playback, player.spec, every)

    def _trace_typical(self, samples: np.ndarray, seeds: np.ndarray) -> None:
        """Trace each policy's typical episode or, if the steps are few, the start of it."""
        room, count = min(TRACING * self.player.room, ALL_TRACES), len(samples)
        self._traced = int(np.clip(room / count, SHORT_TRACE, TRACE))
        rows = np.arange(min(count, int(room / min(self.length, self._traced))))
        self._seeds = seeds[rows, typical(samples)[rows]]
        player = replace(self.player, until=min(self.player.until, self.player.batch.steps + room))
        act = by_model(self.model, self.table.condition)
        self._traces: tuple[Rollouts, np.ndarray] = (
            player.play(act, rows, self._seeds, self._traced),
            rows,
        )
        playback = replace(self.playback, samples=samples.astype(np.float32))
        self.playback = _with_traces(playback, player.spec, [self._traces])

    def _screen(self) -> tuple[np.ndarray, float]:
        """The constant actions that may be best for some weights, and the steps of one round."""
        space, enough = self.player.spec.actions, max(ALL_SCREENING, CONSTANTS * self.length)
        room = min(SCREENING * self.player.room, enough)
        player = replace(self.player, until=self.player.batch.steps + room)
        parts = len(space.low or space.counts)
        taken = [trace[:, :parts] for trace in self._traces[0].traces if len(trace)]
        count = int(np.clip(room / self.length, 1, CONSTANTS))
        actions = constant_actions(space, taken, count)
        seeds = draw_seeds(np.random.default_rng([0, 6]), SCREENED)
        # One round shows which of them end at all, and what they cost.
        sums, lengths = player.each(by_constant(actions), len(actions), seeds[:1])
        ended = np.flatnonzero(~np.isnan(sums[0, :, 0, 0]))
        if not space.continuous:  # of actions that do the same, the first then wins
            ended = ended[np.argsort(actions[ended])]
        actions, returns, lengths = actions[ended], sums[0, ended], lengths[ended, 0]
        self.constants["tried"] = len(actions)
        if not len(actions):
            return actions, 0
        if self.noisy and (rounds := int(min(player.room / lengths.sum(), SCREENED - 1))):
            more = player.each(by_constant(actions), len(actions), seeds[1 : 1 + rounds])[0][0]
            returns = np.hstack([returns, more[:, ~np.isnan(more).any(axis=(0, 2))]])
        # The winner of any one episode is kept too, so that bad luck doesn't lose the best.
        returns = np.hstack([returns.mean(axis=1, keepdims=True), returns])
        kept = _by_frequency((returns @ self._weights().T).argmax(axis=0).ravel())
        return actions[kept], lengths[kept].sum()

    def _pair(
        self, rows: np.ndarray, sums: np.ndarray, actions: np.ndarray, seeds: list[int]
    ) -> None:
        theirs = self.player.each(by_constant(actions), len(actions), seeds)[0]
        # Without a step limit, NaN means an undefined derived objective: drop the action.
        if np.isinf(self.player.until):
            valued = ~np.isnan(theirs[0]).any(axis=(1, 2))
            actions, theirs = actions[valued], theirs[:, valued]
        whole = ~(np.isnan(theirs[0]).any(axis=(0, 2)) | np.isnan(sums[0]).any(axis=(0, 2)))
        if whole.sum() <= self.noisy:
            return
        self.playback = replace(
            self.playback,
            rows=rows,
            policies=sums[:, :, whole] if self.noisy else sums,
            baselines=theirs[:, :, whole],
            names=[f"always {self._name(action)}" for action in actions],
        )
        self.constants |= against_constants(self.playback, self.table)

    def _play_policies(self, rows: np.ndarray, seeds: list[int]) -> np.ndarray:
        act = by_model(self.model, self.table.condition[rows])
        return self.player.each(act, len(rows), seeds)[0]

    def _weights(self) -> np.ndarray:
        """None is zero, or an action that is worse in that objective could win a tie."""
        return (importances(self.table.returns.shape[1]) + 1e-6) / front_ranges(self.table)

    def _name(self, flat: np.ndarray) -> str:
        if self.playback.action_names:
            return self.playback.action_names[int(flat)]
        space = self.player.spec.actions
        parts = space.decoder()(flat[None]).ravel().tolist()
        text = ", ".join(f"{part:.4g}" if space.continuous else str(part) for part in parts)
        return f"[{text}]" if len(parts) > 1 else text


def _with_traces(
    playback: Playback, spec: Spec, played: list[tuple[Rollouts, np.ndarray]]
) -> Playback:
    """`played` has the policies' rollouts and then each rule's, with each policy's row in them."""
    blocks, start = [], 0
    spans = np.zeros((len(played), len(playback.condition), 3), int)
    for (rollouts, shown), span in zip(played, spans, strict=True):
        ends = start + np.cumsum(rollouts.lengths)
        whole = ~np.isnan(rollouts.sums[1, :, 0])
        span[: len(shown)] = np.column_stack([ends - rollouts.lengths, ends, whole])[shown]
        blocks += [trace for trace in rollouts.traces if len(trace)]
        start += rollouts.lengths.sum()
    if not blocks:
        return playback
    steps, parts = np.concatenate(blocks), len(spec.actions.low or spec.actions.counts)
    columns = [["action", "action" + f"[{i}]" * (parts > 1)] for i in range(parts)]
    columns += [["observation", name] for name in spec.observations.names[:TRACED_INPUTS]]
    columns += [["total", name] for name in spec.objectives]
    inputs = np.array([kind == "observation" for kind, _ in columns])
    kept = ~inputs
    kept[np.flatnonzero(inputs & (np.ptp(steps, axis=0) > 0))[:SHOWN_INPUTS]] = True
    columns = [column for column, keep in zip(columns, kept, strict=True) if keep]
    return replace(playback, steps=steps[:, kept], spans=spans, columns=columns)


def _by_frequency(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")]


def _undefined(who: str) -> AnyprefError:
    return AnyprefError(
        f"A derived objective has no finite value in an episode of {who}. Define it for every "
        "episode, as in log(1 + x) or x / max(y, 1)."
    )
