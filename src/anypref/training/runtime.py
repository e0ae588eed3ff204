"""Where JAX computes, and how it is set up for training."""

import contextlib
from typing import Any

import jax
import platformdirs

from anypref.errors import AnyprefError


def find_device(kind: str) -> Any:
    try:
        return jax.devices(None if kind == "auto" else kind)[0]
    except RuntimeError:
        raise AnyprefError(
            'JAX finds no GPU. With an NVIDIA card, run: pip install "jax[cuda13]". Or train with '
            "--device cpu."
        ) from None


def dispatch_inline() -> None:
    """Handing each small call to another thread costs a fifth of the host loop's time.

    It takes effect only if JAX has not computed anything yet.
    """
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def use_compilation_cache() -> None:
    """Keep compiled programs between runs, unless the user has set up a cache for JAX already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with contextlib.suppress(OSError):  # a read-only home only costs time
            folder = platformdirs.user_cache_path("anypref", ensure_exists=True)
            jax.config.update("jax_compilation_cache_dir", str(folder / "jax"))
            jax.config.update("jax_compilation_cache_max_size", 2**30)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
