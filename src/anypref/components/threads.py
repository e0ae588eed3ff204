"""How many threads NumPy may use while episodes are played."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits


def one_blas_thread() -> AbstractContextManager:
    """Our matrices are small, so more threads only spin, and fight other work for the cores."""
    return threadpool_limits(1, "blas")
