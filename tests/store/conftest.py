import json
import shutil
from pathlib import Path

import pytest
from untrained import prepared

from anypref.store.folder import Origin, RunFolder

# It leaves a mark when it is imported, and writes a file when it is given one.
SIMULATOR = """
import pathlib
from toys import Workshop

pathlib.Path(__file__).with_name("imported").touch()

def Plant(trace=None, api_key=None, **others):
    if trace:
        pathlib.Path(trace).write_text("traced")
    if api_key not in (None, "right-key"):
        raise PermissionError(f"{api_key} is refused")
    return Workshop()

def advise(observation, weights):
    return 0
"""


@pytest.fixture
def plant(tmp_path):
    """The address of a user's simulator."""
    (home := tmp_path / "project").mkdir()
    shutil.copy(Path(__file__).parents[1] / "toys.py", home)
    (home / "sim.py").write_text(SIMULATOR)
    return f"{home}/sim.py:Plant"


@pytest.fixture
def imported(tmp_path):
    """Whether the simulator's file was imported since the last call."""

    def check():
        mark = tmp_path / "project" / "imported"
        found = mark.exists()
        mark.unlink(missing_ok=True)
        return found

    return check


@pytest.fixture
def another_user(tmp_path, monkeypatch):
    """From the call on, commands come from someone who has named nothing."""
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "other state"))


@pytest.fixture
def stopped(tmp_path):
    """Makes a run that stopped before its first checkpoint."""

    def start(source, **given):
        task, settings = prepared(source, given)
        folder = RunFolder(tmp_path / "my $(run)")
        folder.start(Origin.new(task.maker.name, task.maker.address, settings))
        return folder.path

    return start


@pytest.fixture
def edit():
    def change(file, how):
        data = json.loads(file.read_text())
        how(data)
        file.write_text(json.dumps(data))

    return change
