"""Run folders with a random network. They are measured like any other, and compile nothing."""

import numpy as np

from anypref.agent.model import Model
from anypref.algorithms import Facts
from anypref.algorithms.registry import find_algorithm
from anypref.algorithms.resolve import used_fields
from anypref.api.prepare import prepare_run, settle
from anypref.components.networks.build import build_network
from anypref.store.folder import RunFolder
from anypref.store.origin import Origin
from anypref.training.results import Effort, Learned, conclude


def prepared(source, *layers):
    """A task and its settings, for an off-policy algorithm at γ 0.99 unless they say otherwise."""
    named = any("algorithm" in layer for layer in layers)
    usual = {"gamma": 0.99} | ({} if named else {"replay.correction": 1.0})
    task, _, settings, *_ = prepare_run(source, [usual, *layers])
    return task, settings


def usable(algorithm, settings, **facts):
    """Those of some general settings that `algorithm` uses, with its name."""
    used = used_fields(find_algorithm(algorithm).algorithm, Facts(**facts))
    kept = {key: x for key, x in settings.items() if key in used or key.startswith("env_args.")}
    return kept | {"algorithm": algorithm}


def settings_for(spec, settings):
    continuous = spec.actions.continuous
    algorithm = settings.get("algorithm", "actor-critic" if continuous else "anchored")
    given = usable(algorithm, settings, continuous=continuous)
    return settle([given], facts=Facts(continuous=continuous)).settings


def untrained_model(spec, settings, members=None):
    """With `members`, that many stacked networks, as Deep OLS leaves them."""
    rng = np.random.default_rng(settings.seed)
    algorithm = find_algorithm(settings.algorithm).algorithm
    architecture = getattr(algorithm, "inner", algorithm).network(spec, settings).architecture
    single = build_network(spec, architecture)
    network = build_network(spec, architecture.model_copy(update={"members": members}))
    draws = [single.draw_parameters(rng) for _ in range(members or 1)]
    tensors = {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}
    tensors = (tensors if members else draws[0]) | network.initial_constants()
    tensors["scales"] = rng.uniform(0.5, 2, network.objectives).astype(np.float32)
    return Model(network, tensors)


def untrained_run(source, out, members=None, **settings):
    task, settings = prepared(source, {"evaluation.steps": 2000}, settings)
    folder = RunFolder(out)
    folder.start(Origin.new(task.maker.name, task.maker.address, settings))
    model = untrained_model(task.spec, settings, members)
    conclude(folder, Learned(model, settings.seed, Effort(0, 0, 0.0, 0)), task, settings)
    return folder.path
