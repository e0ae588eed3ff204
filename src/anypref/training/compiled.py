"""The compiled driver: a whole chunk of a pure JAX environment in one call."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from anypref.algorithms.learner import Learner, State, Trajectory
from anypref.components.trees import merge_axes, take
from anypref.envs import faults
from anypref.envs.precision import jit
from anypref.machine import usable_cores
from anypref.spaces import Array
from anypref.spec import Observation, Outcome, Transition
from anypref.training.copies import Copies
from anypref.training.driver import Chunk, Job, Orders, rounds_in_a_chunk
from anypref.training.jax_copies import JaxMover, for_checking, key_data
from anypref.training.stacks import Part, replaced, split

LISTED = 4096  # the most episodes of a chunk that leave the device. The rest are only counted


class Record(NamedTuple):
    """What a chunk has played so far."""

    counts: Array
    episodes: Array
    largest: Array
    fault_step: Array  # 0 until an outcome is not finite, or is a dead end
    fault: Outcome  # that one


class CompiledDriver:
    """With `vectorise`, that many seeds share one program, which suits a GPU. Otherwise each seed
    runs the single-seed program in a thread, because vectorising gains nothing on a CPU.
    """

    def __init__(self, learner: Learner, mover: JaxMover, vectorise: int = 0) -> None:
        self.learner, self.mover, self.vectorise = learner, mover, vectorise
        self.start, self.named, self.close = mover.start, mover.named, mover.close
        self.seeds_at_once = vectorise or usable_cores()
        self.rounds = rounds_in_a_chunk(learner)
        self._chunk = jit(self._chunk_alone, donate_argnums=0)
        self._chunks = jit(self._chunks_together, donate_argnums=0)

    def advance(self, jobs: Sequence[Job]) -> list[Chunk]:
        if self.vectorise:
            stacks, states = split([job.state for job in jobs], self.vectorise)
            padded = [*jobs, *[jobs[0]] * (self.vectorise - len(jobs))]
            small = [(state, *job[1:3]) for state, job in zip(states, padded, strict=True)]
            stacks, results = self._chunks(stacks, small)
            results = [
                replaced(result, {place: Part(x, row, len(jobs)) for place, x in stacks.items()})
                for row, result in enumerate(results)
            ]
        elif len(jobs) == 1:
            results = [self._chunk(*jobs[0][:3])]
        else:
            device = jax.config.values["jax_default_device"]  # each thread has its own

            def run(job: Job) -> Any:
                with jax.default_device(device):
                    return jax.block_until_ready(self._chunk(*job[:3]))

            with ThreadPoolExecutor(len(jobs)) as pool:
                results = list(pool.map(run, jobs))
        return [self._read(job, *result) for job, result in zip(jobs, results, strict=False)]

    def _read(self, job: Job, state: State, copies: Copies, record: Record) -> Chunk:
        counts, episodes, largest, step, outcome = jax.device_get(record)
        if step and (fault := faults.first_fault(self.mover.spec, outcome)):
            raise faults.at_step("training", job.steps + int(step), fault[1])
        unfinished = np.asarray(copies.sums)[:, 1]
        return Chunk(state, copies, counts, episodes[: counts[1]], largest, unfinished)

    def _round(self, state: State, copies: Copies, record: Record, orders: Orders) -> tuple:
        def key(copies: Copies, stream: int) -> Array:
            return jax.random.wrap_key_data(key_data(copies.streams[-1, stream], copies.tick))

        def tick(carry: tuple, _: None) -> tuple[tuple, tuple]:
            acting, copies, counts = carry
            seen, live = copies.observation, copies.live(counts, orders, jnp)
            clock = orders.clock(record.counts, jnp)
            action, acting, extras = self.learner.act(
                State(state.learned, acting), seen, copies.first, key(copies, 0), clock
            )
            copies, outcome, ended, episodes = self.mover.step(copies, action)
            counts += jnp.stack([live, ended & live]).sum(axis=1)
            step = Trajectory(Transition(seen, action, outcome), extras, live)
            return (acting, copies, counts), (step, ended & live, episodes)

        carry = (state.acting, copies, record.counts)
        (acting, copies, counts), played = jax.lax.scan(tick, carry, length=self.learner.horizon)
        clock = orders.clock(counts, jnp)
        state = self.learner.update(State(state.learned, acting), played[0], key(copies, 1), clock)
        return state, copies, _note(record, *merge_axes(played))._replace(counts=counts)

    def _loop(
        self, round_: Any, state: State, copies: Copies, record: Record, orders: Orders
    ) -> tuple:
        """Rounds until the chunk is over, or any seed must pause."""

        def going(carry: tuple) -> Array:
            index, *_, record = carry
            sound = (record.fault_step == 0).all()
            return (index < self.rounds) & (record.counts < orders.pause).all() & sound

        def turn(carry: tuple) -> tuple:
            return carry[0] + 1, *round_(*carry[1:], orders)

        return jax.lax.while_loop(going, turn, (0, state, copies, record))[1:]

    def _new_record(self) -> Record:
        spec, learner = self.mover.spec, self.learner
        objectives, rows = len(spec.objectives), self.rounds * learner.horizon * learner.copies
        seen = Observation(jnp.zeros((1, spec.observations.size)), (), jnp.ones((1, 1), bool))
        fault = Outcome(seen, jnp.zeros((1, objectives)), jnp.zeros(1, bool), jnp.zeros(1, bool))
        episodes = jnp.zeros((min(rows, LISTED), 2 + 2 * objectives))
        return Record(jnp.zeros(2, jnp.int32), episodes, jnp.zeros(objectives), jnp.int32(0), fault)

    def _chunk_alone(self, state: State, copies: Copies, orders: Orders) -> tuple:
        return self._loop(self._round, state, copies, self._new_record(), orders)

    def _chunks_together(self, stacks: dict[int, Array], jobs: list[tuple]) -> tuple:
        """`stacks` holds the states' large leaves, and comes back apart from them too."""
        # The loops' conditions stay shared: one for each seed would copy replay on every turn.
        whole = [(state, copies, self._new_record(), orders) for state, copies, orders in jobs]
        *carry, orders = replaced(jax.tree.map(lambda *x: jnp.stack(x), *whole), stacks)
        round_ = jax.vmap(self._round, (0, 0, 0, Orders(0, 0, 0, 0, None)))
        state, copies, record = carry
        shared = orders._replace(warming_up=orders.warming_up[0])
        results = self._loop(round_, state, copies, record, shared)
        leaves = jax.tree.leaves(results)
        rest = replaced(results, dict.fromkeys(stacks, jnp.zeros(len(jobs), bool)))
        return {place: leaves[place] for place in stacks}, [
            jax.tree.map(itemgetter(i), rest) for i in range(len(jobs))
        ]


def _note(record: Record, rows: Trajectory, ended: Array, episodes: Array) -> Record:
    """Add a round's rows [T × N] to the record."""
    steps = record.counts[0] + jnp.cumsum(rows.live)
    places = jnp.where(ended, record.counts[1] + jnp.cumsum(ended) - 1, LISTED)
    listed = jnp.concatenate([steps[:, None], episodes], axis=1)
    outcome = for_checking(rows.transitions.observation, rows.transitions.outcome)
    seen, reward, terminated, truncated = outcome
    sound = jnp.isfinite(jnp.concatenate([seen.vector, reward], axis=1)).all(axis=1)
    faulty = rows.live & ~(sound & (seen.mask[:, 0] | terminated | truncated))
    first = faulty.argmax()
    return Record(
        record.counts,
        record.episodes.at[places].set(listed, mode="drop"),
        jnp.maximum(record.largest, jnp.where(rows.live[:, None], jnp.abs(reward), 0).max(axis=0)),
        steps[first] * faulty[first],
        take(outcome, first[None]),
    )
