"""Proximal policy optimisation (Schulman et al., 2017) for all weights at once."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from anypref.agent.model import Model
from anypref.algorithms.algorithm import Problem
from anypref.algorithms.learner import Clock, Decision, Learner, State, Status, Trajectory
from anypref.algorithms.ppo import scaling
from anypref.algorithms.ppo.advantage import gae, typical_sizes, without_luck
from anypref.algorithms.ppo.distribution import Categorical, Gaussian
from anypref.algorithms.ppo.network import PpoNetwork
from anypref.algorithms.ppo.settings import PpoSettings
from anypref.components.episodes import Counts, EpisodeStats
from anypref.components.optimiser import clipping
from anypref.components.policy_type import Tensors
from anypref.components.replay.ring import blank
from anypref.components.sampling import normal, uniform
from anypref.components.scales import given_scales
from anypref.components.sections import Sections, by_path, refill
from anypref.components.soap import named_state, soap
from anypref.components.trees import merge_axes, prefixed, take, tree_map
from anypref.errors import DivergedError
from anypref.front.scaling import on_simplex
from anypref.spaces import Array
from anypref.spec import Observation

SETTLING = 0.4  # scales follow the critic for this share of the budget
WEIGHT_DRAWS = 128  # the fewest that a group makes in a run, however long its episodes are
EDGE_POWER = 3  # weights are |N(0, I)| to this power, which favours the edges, as users' weights do
ANCHORS = 32  # weights near which the advantages' size is followed
FLOOR = 0.8  # a scale is at least this share of its objective's range over warm-up's good episodes
SOFTENING = 0.25  # of the logits of a policy that training towards a goal starts from
MOST_RATIO = 5  # by which making an action likelier can still gain
SAMPLE = 1024  # observations that give the encoder its statistics


class Learned(NamedTuple):
    parameters: Tensors
    constants: Tensors
    opt_state: Any
    sample: Observation  # of the latest trajectory
    starts: Observation  # [N]: each copy's latest first observation
    calibrated: Array  # whether the encoder has its statistics
    floors: Array  # [M]: under the scales
    settles_at: Array  # the progress until which scales move
    focus: Array  # [M]: the one weighting that it trains for, in the user's units, or zeros
    moments: Array  # of the advantages, for `typical_sizes`
    error: Array  # the critic's, in its own units


class Acting(NamedTuple):
    weights: Array  # [N, M]
    age: Array  # [N]: steps since they were drawn
    held: Array  # the random numbers of the action at that step


class Extras(NamedTuple):
    weights: Array
    drawn: Array  # whether the weights are new at this step
    action: Array  # before any clipping
    log_prob: Array


class Rows(NamedTuple):
    """What a gradient step needs of each transition."""

    observation: Observation
    extras: Extras
    advantage: Array
    target: Array  # [M]


class PpoLearner(Learner):
    knowledge = ("network", "optimiser")

    def __init__(self, network: PpoNetwork, problem: Problem, settings: PpoSettings) -> None:
        self.network, self.settings = network, settings
        self.copies, self.horizon = settings.copies, settings.ppo.horizon
        self.group = math.gcd(settings.ppo.group, self.copies)
        self.distribution: Any = Gaussian if problem.spec.actions.continuous else Categorical
        self.optimiser = optax.chain(clipping(settings.update.clip), soap())
        self.action_draws = len(problem.spec.actions.low) or problem.spec.actions.size
        self.sample_rows = min(SAMPLE, self.horizon * self.copies)
        draws = np.random.default_rng(0).standard_normal((ANCHORS, network.objectives))
        self.anchors = on_simplex(np.abs(draws) ** EDGE_POWER).astype(np.float32)
        self.fading = optax.linear_schedule(1, 0, 1)
        ticks = min(problem.budget.steps, 10**7) // self.copies
        self.weight_steps = max(self.horizon, ticks // WEIGHT_DRAWS)
        self.given_scales = given_scales(settings, network.objectives)

    def init(self, rng: np.random.Generator, start: Tensors) -> State:
        network = self.network
        parameters, constants = (
            {name: np.array(start.get(name, tensor)) for name, tensor in tensors.items()}
            for tensors in (network.draw_parameters(rng), network.initial_constants())
        )
        if self.given_scales is not None:
            constants["scales"] = self.given_scales
        learned = Learned(
            parameters,
            constants,
            self.optimiser.init(parameters),
            blank(network.spec, self.sample_rows).observation,
            blank(network.spec, self.copies).observation,
            calibrated=np.bool_("scales" in start),
            settles_at=np.float32(
                -1 if "scales" in start or self.given_scales is not None else SETTLING
            ),
            floors=np.zeros(network.objectives, np.float32),
            focus=np.zeros(network.objectives, np.float32),
            moments=np.zeros((2, ANCHORS), np.float32),
            error=np.float32(0),
        )
        weights = np.zeros((self.copies, network.objectives), np.float32)
        held = np.zeros((self.copies, self.action_draws), np.float32)
        return State(learned, Acting(weights, np.zeros(self.copies, np.int32), held))

    def imitating(self, model: Model, condition: np.ndarray) -> Tensors:
        """The actor starts as that one policy at all weights, less sure of its actions."""
        start, other = self.network.borrow(model.policy_type, model.tensors), model.policy_type
        if not (start and isinstance(other, PpoNetwork)):
            return {}
        shapes, weights = self.network.parameter_shapes(), other.weights_of(condition)[None]
        for name in ("actor", "critic"):
            start[f"{name}.weights.weight"] = np.zeros(shapes[f"{name}.weights.weight"], np.float32)
            start[f"{name}.weights.bias"] = np.float32(
                other.from_weights(model.tensors, name, weights, np)[0]
            )
        for name in ("output.actor.weight", "output.actor.bias"):
            size, tensor = len(self.network.spec.actions.low), model.tensors[name]
            # A continuous actor keeps its means, and gets back its first deviations.
            start[name] = tensor * np.float32(np.arange(2 * size) < size if size else SOFTENING)
        return start

    def restart(
        self, state: State, rng: np.random.Generator, start: Tensors, weights: np.ndarray
    ) -> State:
        learned = self.init(rng, start).learned._replace(focus=np.float32(weights))
        return State(learned, state.acting)

    def cold(self, state: State) -> bool:
        return not state.learned.calibrated

    def warm_up(self, budget: Counts) -> Counts:
        return Counts(1, budget.episodes, budget.seconds)  # one round

    def act(
        self, state: State, observation: Observation, first: Array, key: Array, clock: Clock
    ) -> Decision:
        (learned, acting), spec = state, self.network.spec
        objectives, tensors = self.network.objectives, learned.parameters | learned.constants
        draws = uniform(key, self.copies, objectives + self.action_draws)
        weights = jnp.abs(normal(draws[:: self.group, :objectives])) ** EDGE_POWER + 1e-20
        weights = weights.repeat(self.group, axis=0)
        weights = jnp.where(learned.focus.any(), learned.focus * tensors["scales"] + 1e-30, weights)
        drawn = first | (acting.age >= self.weight_steps)
        weights = jnp.where(drawn[:, None], weights / weights.sum(1, keepdims=True), acting.weights)
        features = self.network.encoder(tensors, observation, jnp)
        policy = self._policy(tensors, features, weights, observation.mask)
        # In warm-up each episode holds one action, which shows how far the objectives can go.
        held = jnp.where(drawn[:, None], draws[:, objectives:], acting.held)
        action = policy.sample(jnp.where(clock.warming_up, held, draws[:, objectives:]))
        extras = Extras(weights, drawn, action, policy.log_prob(action))
        acting = Acting(weights, jnp.where(drawn, 1, acting.age + 1), held)
        return Decision(action.clip(-1, 1) if spec.actions.continuous else action, acting, extras)

    def _policy(self, tensors: Tensors, features: Array, weights: Array, mask: Array) -> Any:
        output = self.network.layers(tensors, "actor", features, weights[:, None], jnp)[:, 0]
        return self.distribution.of(output, mask)

    def _critic(self, tensors: Tensors, observation: Observation, weights: Array) -> Array:
        """Returns [B, W, M] in the user's units."""
        features = self.network.encoder(tensors, observation, jnp)
        return tensors["value_scales"] * self.network.layers(
            tensors, "critic", features, weights, jnp
        )

    def update(self, state: State, trajectory: Trajectory, key: Array, clock: Clock) -> State:
        (seen, _, _), extras, live = trajectory
        targets, advantages = self._estimate(state.learned, trajectory, clock)
        learned = self._rescaled(state.learned, live, targets, advantages, clock)
        scales, alive = learned.constants["scales"], merge_axes(live)
        utility = merge_axes(
            (extras.weights * jnp.where(scales > 0, advantages / scales, 0)).sum(-1)
        )
        utility -= utility.mean(where=alive)
        sizes, moments = typical_sizes(
            utility, merge_axes(extras.weights), alive, self.anchors, learned.moments
        )
        targets = merge_axes(targets / learned.constants["value_scales"])
        rows = Rows(merge_axes(seen), merge_axes(extras), utility / sizes, targets)
        # Live rows come first, in a random order for each epoch.
        order = jnp.argsort(uniform(key, self.settings.ppo.epochs, alive.size) + ~alive, axis=1)
        learned = self._descend(learned, rows, order, alive.sum(), clock)

        began = extras.drawn & live
        starts = take(seen, (began.argmax(axis=0), jnp.arange(self.copies)))
        keep = jax.vmap(jnp.where)
        learned = learned._replace(
            sample=take(rows.observation, order[0, jnp.arange(self.sample_rows) % alive.sum()]),
            starts=tree_map(
                lambda new, old: keep(began.any(axis=0), new, old), starts, learned.starts
            ),
            moments=moments * ~clock.warming_up,
        )
        return State(learned, state.acting)

    def _estimate(
        self, learned: Learned, trajectory: Trajectory, clock: Clock
    ) -> tuple[Array, Array]:
        """The critic's targets and the advantages, each [T, N, M] in the user's units."""
        (seen, _, outcome), extras, live = trajectory
        tensors, gamma = learned.parameters | learned.constants, self.settings.gamma
        both = merge_axes(tree_map(lambda *x: jnp.concatenate(x), seen, outcome.observation))
        weights = merge_axes(jnp.concatenate([extras.weights] * 2))
        values = self._critic(tensors, both, weights[:, None]) * ~clock.warming_up
        value, onward = values.reshape(2, *live.shape, -1)
        onward = jnp.where(outcome.terminated[..., None], 0, onward)
        errors = jnp.where(live[..., None], outcome.reward + gamma * onward - value, 0)
        goes_on = ~(outcome.terminated | outcome.truncated | jnp.roll(extras.drawn, -1, axis=0))
        advantages, units = (
            gae(errors, gamma * self.settings.ppo.gae * goes_on),
            tensors["value_scales"],
        )
        return value + advantages, units * without_luck(advantages / units, live, self.group)

    def _rescaled(
        self, learned: Learned, live: Array, targets: Array, advantages: Array, clock: Clock
    ) -> Learned:
        size, effect = (
            jnp.sqrt((x * x).mean((0, 1), where=live[..., None])) for x in (targets, advantages)
        )
        tensors, first = learned.parameters | learned.constants, clock.warming_up
        scales, old = tensors["scales"], tensors["value_scales"]
        new = jnp.where(size > 0, scaling.follow(old, size, first), old)
        extremes = scaling.extreme_weights(self.network.objectives)[None]
        values = self._critic(tensors, learned.starts, extremes).mean(axis=0)
        values *= clock.progress > SETTLING / 3  # earlier, the ranges are those of random play
        estimate = scaling.follow(
            scales, scaling.objective_scales(values, effect, learned.floors), first
        )
        scales = jnp.where((clock.progress <= learned.settles_at) | (scales == 0), estimate, scales)
        output = scaling.converted_output(learned.parameters, jnp.where(first, new, old), new)
        constants = learned.constants | {"scales": scales, "value_scales": new}
        return learned._replace(parameters=learned.parameters | output, constants=constants)

    def _descend(
        self, learned: Learned, rows: Rows, order: Array, count: Array, clock: Clock
    ) -> Learned:
        """Gradient steps on the first `count` rows of each epoch's `order`."""
        batch = min(self.settings.update.batch, order.shape[1])
        each, fading = jnp.maximum(count // batch, 1), self.fading(clock.progress)

        def step(index: Array, carry: tuple) -> tuple:
            parameters, opt_state, _ = carry
            picks = order[index // each, (index % each * batch + jnp.arange(batch)) % count]
            gradient, error = jax.grad(self._loss, has_aux=True)(
                parameters, learned.constants, take(rows, picks), fading
            )
            change, opt_state = self.optimiser.update(gradient, opt_state)
            rate = self.settings.update.rate * fading
            return tree_map(lambda old, x: old - rate * x, parameters, change), opt_state, error

        turns = jnp.where(clock.warming_up, 0, len(order) * each)
        carry = (learned.parameters, learned.opt_state, learned.error)
        parameters, opt_state, error = jax.lax.fori_loop(0, turns, step, carry)
        return learned._replace(parameters=parameters, opt_state=opt_state, error=error)

    def _loss(
        self, parameters: Tensors, constants: Tensors, rows: Rows, fading: Array
    ) -> tuple[Array, Array]:
        tensors, extras, settings = parameters | constants, rows.extras, self.settings.ppo
        features = self.network.encoder(tensors, rows.observation, jnp)
        policy = self._policy(tensors, features, extras.weights, rows.observation.mask)
        log_ratio = jnp.minimum(policy.log_prob(extras.action) - extras.log_prob, 10)
        ratio = jnp.exp(log_ratio)
        # A penalty, because clipping the ratio would count a rare large loss as a small one.
        divergence = ratio - 1 - log_ratio
        gain = jnp.minimum(ratio, MOST_RATIO) * rows.advantage - settings.kl * divergence
        value = self.network.layers(tensors, "critic", features, extras.weights[:, None], jnp)
        error = value[:, 0] - rows.target
        bonus = settings.entropy * fading * policy.entropy() - policy.excess()
        return (error**2).sum(axis=1).mean() - (gain + bonus).mean(), jnp.abs(error).mean()

    def calibrate(self, state: State, stats: EpisodeStats, clock: Clock) -> State:
        learned = state.learned
        if not np.isfinite(error := float(learned.error)):
            raise DivergedError(f"the critic's error is {error}")
        if not (learned.calibrated or clock.warming_up):
            statistics = self.network.encoder.statistics(learned.sample)
            floors = np.float32(FLOOR * stats.scales(deterministic=True))
            learned = learned._replace(floors=floors)
            learned = learned._replace(
                constants=learned.constants | statistics, calibrated=np.True_
            )
        return State(learned, state.acting)

    def policy(self, state: State) -> Model:
        return Model(
            self.network, tree_map(np.array, state.learned.parameters | state.learned.constants)
        )

    def status(self, state: State) -> Status:
        return Status(float(state.learned.error))

    def save(self, state: State) -> Sections:
        learned, acting = state
        calibration = {
            name: getattr(learned, name)
            for name in ("calibrated", "settles_at", "floors", "focus", "error")
        }
        return {
            "network": learned.parameters | learned.constants,
            "optimiser": named_state(learned.opt_state[1]) | {"advantage_moments": learned.moments},
            "calibration": calibration | prefixed("starts/", by_path(learned.starts)),
            "weights": {"weights": acting.weights, "age": acting.age, "held": acting.held},
        }

    def load(self, state: State, sections: Sections) -> State:
        return refill(state, self.save, sections)
