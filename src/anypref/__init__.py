"""Multi-objective reinforcement learning: learn once, act under any weights."""

import importlib
from typing import TYPE_CHECKING, Any

from anypref.errors import AnyprefError

if TYPE_CHECKING:
    from anypref.agent.agent import Agent
    from anypref.agent.choice import Choice
    from anypref.api.analyse import analyse
    from anypref.api.chat import chat
    from anypref.api.collect import collect
    from anypref.api.contract import check_algorithm
    from anypref.api.export import export_onnx
    from anypref.api.learn import learn
    from anypref.api.plan import plan
    from anypref.api.resume import resume
    from anypref.api.runs import load
    from anypref.conversation.conversation import Conversation
    from anypref.front.inference import infer_weights
    from anypref.front.linear_support import LinearSupport, linear_support
    from anypref.front.table import Front
    from anypref.planning.tabular import Tabular
    from anypref.sweep.run import run_sweep
    from anypref.training import events

__all__ = [
    "Agent",
    "AnyprefError",
    "Choice",
    "Conversation",
    "Front",
    "LinearSupport",
    "Tabular",
    "analyse",
    "chat",
    "check_algorithm",
    "collect",
    "events",
    "export_onnx",
    "infer_weights",
    "learn",
    "linear_support",
    "load",
    "plan",
    "resume",
    "run_sweep",
]

# Each name is imported on first use, so that only training pays for JAX.
_HOMES = {
    "Agent": "agent.agent",
    "Choice": "agent.choice",
    "Conversation": "conversation.conversation",
    "infer_weights": "front.inference",
    "Front": "front.table",
    "LinearSupport": "front.linear_support",
    "Tabular": "planning.tabular",
    "analyse": "api.analyse",
    "chat": "api.chat",
    "check_algorithm": "api.contract",
    "collect": "api.collect",
    "export_onnx": "api.export",
    "learn": "api.learn",
    "linear_support": "front.linear_support",
    "load": "api.runs",
    "plan": "api.plan",
    "resume": "api.resume",
    "run_sweep": "sweep.run",
}


def __getattr__(name: str) -> Any:
    if name == "events":
        return importlib.import_module("anypref.training.events")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("anypref")
    if name not in _HOMES:
        raise AttributeError(f"module 'anypref' has no attribute {name!r}")
    return getattr(importlib.import_module(f"anypref.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
