"""Run anypref's JAX code with JAX's usual settings, and leave the caller's as they are."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax

USUAL: tuple[tuple[Any, Any], ...] = (
    (jax.enable_x64, False),
    (jax.default_prng_impl, "threefry2x32"),
    (jax.numpy_rank_promotion, "allow"),
    (jax.numpy_dtype_promotion, "standard"),
)


@contextlib.contextmanager
def usual_jax() -> Iterator[None]:
    """32-bit numbers, the default random generator and NumPy's promotion, in this thread."""
    _start_backend()
    with contextlib.ExitStack() as stack:
        for setting, value in USUAL:
            stack.enter_context(setting(value))
        yield


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """`jax.jit`, called under `usual_jax`. A simulator that uses JAX keeps its own settings."""
    _start_backend()
    compiled = jax.jit(function, **options)
    guarded = usual_jax()(compiled)

    def call(*arguments: Any, **named: Any) -> Any:
        # Changing the settings and back costs as much as a small call does.
        usual = all(setting.value == value for setting, value in USUAL)
        return (compiled if usual else guarded)(*arguments, **named)

    return call


@functools.cache
def _start_backend() -> None:
    """Handing each small call to another thread would cost a fifth of the host loop's time.

    JAX reads this setting once, when it first computes.
    """
    name = "jax_cpu_enable_async_dispatch"
    before = jax.config.values[name]
    jax.config.update(name, False)
    try:
        jax.devices()
    finally:
        jax.config.update(name, before)
