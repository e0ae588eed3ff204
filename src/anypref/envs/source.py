"""Turn a SOURCE into a function that makes its environment."""

import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import gymnasium

from anypref.envs import faults
from anypref.envs.catalog import BUILT_IN
from anypref.envs.instance import Instance
from anypref.envs.protocol import JaxEnv
from anypref.errors import AnyprefError, missing_extra, unknown
from anypref.planning.tabular import Tabular
from anypref.store.secrets import scrubbed

# A tuple is what `gymnax.make` returns.
Source: TypeAlias = (
    str | Path | Callable[..., Any] | gymnasium.Env | gymnasium.vector.VectorEnv | JaxEnv | tuple
)

_MODULE_PREFIX = "anypref_source_"


class Maker(NamedTuple):
    name: str  # for people
    address: str | None  # opens the same source in another process, if anything can
    function: Callable[..., Any]

    def make(self, **env_args: Any) -> Any:
        try:
            return self.function(**env_args)
        except gymnasium.error.DependencyNotInstalled as error:
            for extra in ("box2d", "mujoco"):
                if extra in str(error).lower():
                    raise missing_extra(extra, self.name) from error
            raise AnyprefError(f"Cannot make {self.name}: {error}") from error
        except Exception as error:
            arguments = f" with {env_args}" if env_args else ""
            fault = faults.raised(f"Making {self.name}{arguments}", error)
            message = scrubbed(str(fault), env_args)
            raise type(fault)(message) from (error if message == str(fault) else None)


def find(source: Source) -> Maker:
    if not isinstance(source, str | Path):
        named = source[0] if isinstance(source, tuple) and source else source
        return _from_object(source, getattr(named, "__name__", type(named).__name__), None)
    text = str(source)
    if text in BUILT_IN:
        return Maker(text, text, BUILT_IN[text].make)
    file, _, name = text.rpartition(":")
    if file.endswith(".py"):
        path = Path(file).expanduser().resolve()
        return _from_object(load_name(path, name), name, f"{path}:{name}")
    if text.endswith(".py"):
        raise AnyprefError(f"Name the environment in the file too, as in {text}:MyEnv.")
    import mo_gymnasium  # noqa: F401  (registers its ids)

    if not file and text not in gymnasium.registry:
        raise unknown("environment", text, [*BUILT_IN, *gymnasium.registry], "See `anypref envs`.")
    return Maker(text, text, partial(gymnasium.make, text, disable_env_checker=True))


def _from_object(thing: Any, name: str, address: str | None) -> Maker:
    if callable(thing):
        return Maker(name, address, thing)
    if not (hasattr(thing, "step") or isinstance(thing, Tabular | tuple)):
        raise AnyprefError(f"{name} is not an environment or a function that makes one.")
    return Maker(name, address, Instance(thing))


def load_name(path: Path, name: str) -> Any:
    module = load_module(path.expanduser())
    if not hasattr(module, name):
        names = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise unknown(f"name in {path.name}:", name, names)
    return getattr(module, name)


def load_module(path: Path) -> ModuleType:
    if not path.is_file():
        raise AnyprefError(f"There is no file {path}.")
    spec = importlib.util.spec_from_file_location(_MODULE_PREFIX + path.stem, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise faults.raised(f"Importing {path}", error) from error
    return module


def files_named_in(pickled: bytes) -> list[str]:
    """The users' files that another interpreter must load before it can read `pickled`."""
    names = [name for name in list(sys.modules) if name.startswith(_MODULE_PREFIX)]
    return [str(sys.modules[name].__file__) for name in names if name.encode() in pickled]
