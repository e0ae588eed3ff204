"""Runs that are stepped by hand, chunk by chunk, and write nothing."""

import numpy as np
from untrained import prepared

from anypref.algorithms.registry import find_algorithm
from anypref.store.folder import RunFolder
from anypref.training.online import OnlineSetup
from anypref.training.run import Run
from anypref.training.signals import Signals


def setup_for(source, *layers, teacher=None):
    task, settings = prepared(source, *layers)
    return OnlineSetup(task, find_algorithm(settings.algorithm)[0], settings, Signals(), teacher)


def begun(setup, seed=0):
    run = Run(setup, seed, RunFolder("unused"))
    run.begin()
    return run


def advance(*runs):
    chunks = runs[0].setup.driver.advance([run.next_job() for run in runs])
    for run, chunk in zip(runs, chunks, strict=True):
        run.receive(chunk, 0.0)


def episodes(run):
    """The rows of its episodes.csv."""
    return np.concatenate(run.unlisted)
