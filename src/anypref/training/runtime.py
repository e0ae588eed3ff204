"""Where JAX computes, and how it is set up for the length of a run."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from anypref.envs.precision import usual_jax
from anypref.errors import AnyprefError


def find_device(kind: str) -> Any:
    try:
        with usual_jax():
            return jax.devices(None if kind == "auto" else kind)[0]
    except RuntimeError:
        raise AnyprefError(
            'JAX finds no GPU. With an NVIDIA card, run: pip install "jax[cuda13]". Or train with '
            "--device cpu."
        ) from None


@contextlib.contextmanager
def computing_on(device: Any) -> Iterator[None]:
    """It keeps compiled programs between runs, unless the user has a cache for JAX already."""
    changes: dict[str, Any] = {}
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # a read-only home only costs time
            folder = platformdirs.user_cache_path("anypref", ensure_exists=True)
            changes = {
                "jax_compilation_cache_dir": str(folder / "jax"),
                "jax_compilation_cache_max_size": 2**30,
                "jax_persistent_cache_min_compile_time_secs": 0.05,
            }
    before = {name: jax.config.values[name] for name in changes}
    _configure(changes)
    try:
        with jax.default_device(device):
            yield
    finally:
        _configure(before)


def _configure(values: dict[str, Any]) -> None:
    for name, value in values.items():
        jax.config.update(name, value)
    if values:
        reset_cache()  # or JAX would go on with the cache that it first saw
