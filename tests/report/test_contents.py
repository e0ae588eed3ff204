"""What the report says of awkward runs, and where a received run lets it write."""

import json
import re
import shlex

import numpy as np
import pytest
import scripted
from scripted import Season, scripted_run

import anypref
from anypref import AnyprefError

SHORT = {"env_args": {"days": 4}, "evaluation.steps": 400}


class Lopsided(Season):
    def pay(self, action):
        return np.multiply(super().pay(action), [1, 1e5])


def page_data(run):
    anypref.analyse(run)
    page = (run / "report.html").read_text()
    return json.loads(re.search(r'<script[^>]*id="data"[^>]*>(.*?)</script>', page, re.S)[1])


def test_the_control_frontier_shows_both_objectives_in_any_units(tmp_path):
    scripted_run(Lopsided, tmp_path, **SHORT)
    frontier = page_data(tmp_path)["frontier"]
    weights, utility = np.array(frontier["weights"]), frontier["utilities"]["achieved, measured"]
    assert np.histogram(weights[:, 0], 4, (0, 1))[0].min() > 10
    scaled = np.array([[0, 1], [0.7, 0.6], [1, 0]])
    np.testing.assert_allclose(utility, (weights @ scaled.T).max(axis=1), atol=1e-4)


def test_a_run_without_its_checks_fronts_gives_its_curve_another_name(tmp_path):
    scripted_run(Season, tmp_path, **SHORT)
    (tmp_path / "progress.csv").write_text(
        "steps,expected_utility,policies\n10,-5e5,2\n20,-4e5,2\n"
    )
    [chart] = page_data(tmp_path)["charts"]
    assert chart["title"] == "Utility on 32 fixed weights" and "seconds" not in chart
    assert (chart["steps"][0]["x"], chart["steps"][0]["mean"]) == ([10, 20], [-5e5, -4e5])


def test_a_task_that_truncates_itself_does_not_loop(tmp_path):
    settings = SHORT | {"env_args": {"days": 4, "cuts_itself": True}}
    scripted_run(Season, tmp_path, [(4, -1), (3, 0), (0, -40)] * 5, **settings)
    assert "loops" not in [warning["kind"] for warning in anypref.analyse(tmp_path)["warnings"]]


def test_the_pages_command_quotes_the_folder(tmp_path):
    agent = scripted_run(Season, tmp_path / "a $(run) here", **SHORT)
    assert shlex.split(page_data(agent.path)["command"]["run"]) == [str(agent.path)]


def test_links_in_a_received_run_are_neither_written_through_nor_copied(tmp_path, cli):
    run, outside = scripted_run(Season, tmp_path / "run", **SHORT).path, tmp_path / "outside"
    source = f"{scripted.__file__}:Season"
    outside.mkdir()
    for name in ("choices", "earlier"):
        (run / name).symlink_to(outside)
    assert "out of the run" in cli("choose", run, "--maximise", "cost", "--no-confirm").stderr
    with pytest.raises(AnyprefError, match="out of the run"):
        anypref.analyse(run, env=source)
    assert not list(outside.iterdir())
    (run / "earlier").unlink()
    (outside / "private").write_text("secret")
    (run / "agent" / "notes").symlink_to(outside / "private")
    anypref.analyse(run, env=source)
    assert (run / "earlier" / "1" / "agent" / "notes").is_symlink()
