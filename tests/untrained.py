"""Run folders with a random network. They are measured like any other, and compile nothing."""

import numpy as np

from anypref.agent.model import Model
from anypref.api.learn import prepare
from anypref.components.networks.build import build_network
from anypref.learners.design import design
from anypref.store.folder import Origin, RunFolder
from anypref.training.results import Effort, Learned, conclude


def untrained_model(spec, settings, members=None):
    """With `members`, that many stacked networks, as Deep OLS leaves them."""
    rng = np.random.default_rng(settings.seed)
    architecture = design(spec, settings)
    single = build_network(spec, architecture)
    network = build_network(spec, architecture.model_copy(update={"members": members}))
    draws = [single.draw_parameters(rng) for _ in range(members or 1)]
    tensors = {name: np.stack([draw[name] for draw in draws]) for name in draws[0]}
    tensors = (tensors if members else draws[0]) | network.initial_constants()
    tensors["scales"] = rng.uniform(0.5, 2, network.objectives).astype(np.float32)
    return Model(network, tensors)


def untrained_run(source, out, members=None, **settings):
    task, settings = prepare(source, [{"evaluation.steps": 2000}, settings])
    folder = RunFolder(out)
    folder.start(Origin.new(task.maker.name, task.maker.address, settings))
    model = untrained_model(task.spec, settings, members)
    conclude(folder, Learned(model, settings.seed, Effort(0, 0, 0.0, 0)), task, settings)
    return folder.path
