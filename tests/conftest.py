import contextlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import filelock
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("PJRT_NPROC", "2")  # with a single thread, XLA's compiler can hang
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Most tests train too briefly to repay the time that optimising the compiled code takes.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
if importlib.metadata.version("jaxlib").startswith("0.10."):
    # Most of the tests' time is compilation, and this release still has a faster code generator.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

TOYS = Path(__file__).parent / "toys.py"
RUNS = {
    "treasure": ("deep-sea-treasure", {}),
    "fruit": ("fruit-tree", {"episodes": 3000, "set": {"network.heads": 48}}),
    "workshop": (f"{TOYS}:Workshop", {"steps": 6000, "gamma": 0.99, "algorithm": "anchored"}),
    "throttle": (
        f"{TOYS}:Throttle",
        {"steps": 4000, "gamma": 0.99, "network": {"hidden": [32, 32]}},
    ),
    "dialogue": (
        "restaurant-dialogue",
        {"episodes": 500, "network": {"heads": 8}, "evaluation": {"steps": 10_000, "checks": 0}},
    ),
}


@contextlib.contextmanager
def optimising():
    """Compile as users do, here and in any command that a test starts."""
    import jax

    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    try:
        with mock.patch.dict(os.environ, JAX_DISABLE_MOST_OPTIMIZATIONS="0"):
            yield
    finally:
        jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture
def optimised():
    """For a test that trains for long."""
    with optimising():
        yield


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One temporary folder for all xdist workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(shared_folder):
    """Tests share compiled programs with each other, and not with the user."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(shared_folder / "jax"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    if "jax" in sys.modules:
        config = sys.modules["jax"].config
        config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
        config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture(scope="session", autouse=True)
def named_code(shared_folder):
    """Tests keep their own record of the code that was named, apart from the user's."""
    os.environ["XDG_STATE_HOME"] = str(shared_folder / "state")


@pytest.fixture
def trained(shared_folder, tmp_path_factory):
    """`trained("treasure")` is a private copy of a run that is trained once for all tests."""

    def copy(name):
        import anypref

        with filelock.FileLock(shared_folder / f"{name}.lock"):
            if not (shared_folder / name).exists():
                source, settings = RUNS[name]
                with optimising():
                    anypref.learn(source, out=shared_folder / name, **settings)
        return shutil.copytree(shared_folder / name, tmp_path_factory.mktemp("run") / name)

    return copy


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Gives its exit status, stdout and stderr."""
    from anypref.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return subprocess.CompletedProcess(arguments, status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def hvac_file():
    """A user's own simulator, kept beside the public test data."""
    path = Path(os.environ.get("ANYPREF_TEST_DATA", "missing")).parent / "cases" / "hvac.py"
    if not path.exists():
        pytest.skip("ANYPREF_TEST_DATA is not set")
    return path
