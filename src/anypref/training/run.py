"""One seed's training, between chunks: what to do next, and what the last chunk showed."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import numpy as np

from anypref.agent.model import Model
from anypref.agent.selection import Policies
from anypref.components.policy_type import Tensors
from anypref.components.replay import ring
from anypref.errors import AnyprefError
from anypref.evaluation.trials import draw_seeds
from anypref.front.dominance import non_dominated
from anypref.front.weights import read_weights, rescale, spread_weights
from anypref.store.folder import RunFolder
from anypref.training import events
from anypref.training.core import Carry, Counts, Log, Orders, progress, running
from anypref.training.driver import Job
from anypref.training.evidence import Verdict, judge
from anypref.training.ledger import Ledger
from anypref.training.setup import Setup

SETTLING = 0.25  # scales follow the returns for this share of the budget
REGROWTH = 4.0  # after that, one changes only if it proves this many times too small
CHECK_WEIGHTS = 32


@dataclass
class Notes:
    """The part of a run's state that is saved as JSON."""

    warming: bool = True
    calibrated: bool = False  # whether the encoder has its statistics
    verdict: Verdict = "unknown"
    chunks: int = 0
    finished: bool = False
    seconds: float = 0.0
    evaluation_steps: int = 0
    checks: list[list[float]] = field(default_factory=list)  # steps, utility, policies
    checked: int = 0  # how many checks have come due
    iterations: list[dict[str, Any]] = field(default_factory=list)  # of Deep OLS


class Run:
    def __init__(self, setup: Setup, seed: int, folder: RunFolder) -> None:
        self.setup, self.seed, self.folder = setup, seed, folder
        self.settings, self.core, self.network = setup.settings, setup.core, setup.network
        self.rng = np.random.default_rng([seed, 0])
        self.notes = Notes()
        self.ledger = Ledger.new(self.settings.gamma, self.core.copies, self.network.objectives)
        self.budget = setup.budget
        parameters = self.core.learner.draw_parameters(self.rng)
        learner = self.core.learner.init(parameters, self.network.initial_constants())
        world = setup.driver.start(self.rng)
        self.carry = self.core.new_carry(learner, setup.empty_replay(), world, seed)
        self._set_scales(setup.given_scales if setup.given_scales is not None else self.scales * 0)
        if known := setup.survey():
            self.notes = Notes(warming=False, calibrated=True, verdict=known.verdict)
            self.ledger.largest = known.largest
            self._set_constants(known.statistics)
            self._set_learner(deterministic=np.bool_(known.verdict == "deterministic"))

    @property
    def scales(self) -> np.ndarray:
        return np.array(self.carry.learner.constants["scales"])

    @property
    def counts(self) -> Counts:
        return self.carry.counts.as_ints()

    @property
    def progress(self) -> float:
        return float(progress(self.counts, self.budget, np))

    def learner_model(self) -> Model:
        return Model(self.network, jax.tree.map(np.array, self.carry.learner.tensors))

    def model(self) -> Model:
        """Every policy learned so far."""
        return self.learner_model()

    def guidance(self) -> dict[str, Any]:
        """What the guides have to add to the metrics."""
        guides = zip(self.core.guides, self.carry.acting.guides, strict=True)
        return {
            key: value for guide, state in guides for key, value in guide.summary(state).items()
        }

    def event(self, kind: type, *details: Any) -> events.Event:
        return kind(self.seed, self.ledger.counts.steps, self.folder.path, *details)

    def next_job(self) -> Job:
        self._room = Counts(*np.subtract(self.budget, self.counts).tolist())
        orders = Orders(
            self.budget.as_arrays(),
            self._stop().as_arrays(),
            np.int32(not self.notes.warming),
        )
        return Job(self.carry, self.core.noise(self.rng), orders, self.ledger.counts.steps)

    def receive(self, carry: Carry, log: Log) -> list[events.Event]:
        """Take in a chunk. The run is then whole again, and can be saved."""
        self.carry = carry
        episodes = self.ledger.record(log.reward, log.ended, self._room)
        error = self._require_sound()
        self._calibrate()
        trained = self.event(
            events.Trained,
            self.ledger.counts.episodes,
            self.progress,
            error,
            self.network.spec.objectives,
            episodes[:, 2:],
        )
        return [trained, *(() if log.error else self._after_chunk())]

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        """The tensors and the record of a checkpoint."""
        filled = min(int(self.carry.replay.added), self.carry.replay.capacity)
        data = jax.tree.map(lambda column: np.asarray(column)[:filled], self.carry.replay.data)
        tensors = dict(_named(self.carry._replace(replay=self.carry.replay._replace(data=data))))
        tensors |= {f"ledger/{name}": array for name, array in self.ledger.arrays().items()}
        record = {"notes": asdict(self.notes), "rng": self.rng.bit_generator.state}
        return tensors, record | {"spec": self.network.spec.model_dump(mode="json")}

    def restore(self, tensors: Tensors, record: dict[str, Any]) -> None:
        if record["spec"] != self.network.spec.model_dump(mode="json"):
            raise AnyprefError(
                f"The environment's spaces or objectives have changed since {self.folder.path} "
                "was saved. Change them back, or start a new run."
            )
        leaves = []
        for (name, blank), leaf in zip(
            _named(self.carry), jax.tree.leaves(self.carry), strict=True
        ):
            saved = tensors[name]
            if name.startswith("replay/data/"):
                blank[: len(saved)] = saved
                saved = blank
            leaves.append(jax.random.wrap_key_data(saved) if _is_key(leaf) else saved)
        self.ledger = Ledger(**{name: tensors[f"ledger/{name}"] for name in self.ledger.arrays()})
        self.notes = Notes(**record["notes"])
        self.rng.bit_generator.state = record["rng"]
        carry = jax.tree.unflatten(jax.tree.structure(self.carry), leaves)
        self.carry = self.setup.driver.resume(carry, self.rng)
        self.ledger.forget(np.asarray(self.carry.ended))

    def _stop(self) -> Counts:
        if not self.notes.warming:
            return self.budget
        steps = min(self.settings.exploration.warmup, max(1, self.budget.steps // 10))
        return Counts(steps, max(1, self.budget.episodes // 10))

    def _after_chunk(self) -> Iterator[events.Event]:
        self.notes.finished = not running(self.counts, self.budget)
        due = int(self.progress * self.settings.evaluation.checks)
        if due > self.notes.checked and self.notes.calibrated:
            self.notes.checked = due
            if self.notes.evaluation_steps <= self.setup.check_share * self.ledger.counts.steps:
                yield self._check()

    def _check(self) -> events.Event:
        model = self.model()
        weights = spread_weights(CHECK_WEIGHTS, self.network.objectives)
        returns = self._try(model, rescale(weights, model.scales), 1).returns
        result = float((weights * returns).sum(axis=1).mean()), len(non_dominated(returns))
        self.notes.checks.append([self.ledger.counts.steps, *result])
        return self.event(events.Checked, *result)

    def _try(self, model: Model, weights: np.ndarray, episodes: int) -> Policies:
        """Every try meets the same seeds, so chance doesn't decide between close policies."""
        seeds = draw_seeds(np.random.default_rng([self.seed, 1]), episodes)
        policies, steps = self.setup.estimate(model, weights, seeds)
        self.notes.evaluation_steps += steps
        return policies

    def _calibrate(self) -> None:
        """Set what the learner takes from the data: scales, input statistics and determinism."""
        notes = self.notes
        if notes.warming and not running(self.counts, self._stop()) and self.carry.replay.added:
            notes.warming = False
            if not notes.calibrated:
                notes.calibrated = True
                self._set_constants(self.network.encoder.statistics(self._recent().observation))
        if notes.calibrated and notes.verdict != "stochastic" and self.carry.replay.added:
            # Early and often, then rarely: on a GPU, reading replay means copying it.
            if notes.chunks < 8 or notes.chunks % 8 == 0:
                verdict = judge(self._recent())
                notes.verdict = notes.verdict if verdict == "unknown" else verdict
            notes.chunks += 1
        deterministic = notes.verdict == "deterministic"
        self._set_learner(deterministic=np.bool_(deterministic))
        if self.setup.given_scales is None:
            scales, estimate = self.scales, self.ledger.scales(deterministic)
            moving = self._settling() | (estimate > REGROWTH * scales)
            self._set_scales(np.where(moving, estimate, scales))

    def _settling(self) -> bool:
        return self.notes.warming or self.progress <= SETTLING

    def _recent(self) -> Any:
        return ring.stored(self.carry.replay, min(8192, 2**24 // ring.row_bytes(self.network.spec)))

    def _aim(self) -> np.ndarray | None:
        """The one weighting that the network trains for, in the user's units."""
        weights = self.settings.weights
        return None if weights is None else read_weights(weights, self.network.spec.objectives)

    def _set_scales(self, scales: np.ndarray) -> None:
        constants = {"scales": scales.astype(np.float32)}
        if (aim := self._aim()) is not None:
            constants["anchors"] = rescale(aim, constants["scales"])[None].astype(np.float32)
        self._set_constants(constants)

    def _set_constants(self, constants: Tensors) -> None:
        self._set_learner(constants=self.carry.learner.constants | constants)

    def _set_learner(self, **changes: Any) -> None:
        self.carry = self.carry._replace(learner=self.carry.learner._replace(**changes))

    def _require_sound(self) -> float:
        """The mean error, unless it is far beyond any return that the rewards allow."""
        errors = np.asarray(self.carry.learner.error)
        scaled = self.ledger.largest / np.where(self.scales > 0, self.scales, np.inf)
        horizon = 1 / max(1 - self.settings.gamma, 1e-4)
        if not (errors <= 1000 * horizon * max(1, scaled.max())).all():
            worst = int(np.nan_to_num(errors, nan=np.inf).argmax())
            vector = self.network.architecture.vector
            name = self.network.spec.objectives[worst] if vector else "the utility"
            raise AnyprefError(
                f"Training diverged by step {self.ledger.counts.steps}: the error in the value of "
                f"{name} is {errors[worst]:.3g}. Lower update.rate, or leave scales on auto."
            )
        return float(errors.mean())


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _named(carry: Carry) -> Iterator[tuple[str, np.ndarray]]:
    for path, leaf in jax.tree.leaves_with_path(carry):
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        yield name, np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
