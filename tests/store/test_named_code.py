"""A run executes only the code that this user has named."""

import re
import shlex
import shutil

import pytest
from untrained import untrained_run

import anypref
from anypref import AnyprefError
from anypref.api.tasks import reopen
from anypref.config.resolve import resolve
from anypref.store.folder import Origin, RunFolder
from anypref.store.named import require_named

PLAY = ("--weights", "1,1,1")


def suggested(message):
    return shlex.split(re.search("`anypref (.*?)`", message)[1])


def test_ones_own_run_works_wherever_it_is_moved(plant, cli, tmp_path):
    run = untrained_run(plant, tmp_path / "run", env_args={"mode": "night", "sizes": (1, 2)})
    moved = shutil.move(run, tmp_path / "moved")
    assert cli("run", moved, *PLAY).returncode == 0
    (tmp_path / "project").rename(tmp_path / "renamed")
    assert cli("run", moved, *PLAY, "--env", plant.replace("project/", "renamed/")).returncode == 0


def test_a_received_run_needs_its_source_named_once(plant, imported, another_user, cli, tmp_path):
    env_args = {"mode": "a b", "code": "12", "rate": 0.5, "none": None, "rooms": [{"a b": "$(x)"}]}
    run = untrained_run(plant, tmp_path / "a $(run)", env_args=env_args)
    another_user()
    assert imported()
    refused = cli("run", run, *PLAY)
    assert refused.returncode == 2 and plant in refused.stderr
    chosen = cli("choose", run, "--maximise", "output")
    assert "have not named" in chosen.stdout + chosen.stderr
    assert cli("analyse", run).returncode == 0 and not imported()
    assert cli(*suggested(refused.stderr)).returncode == 0 and imported()
    assert cli("run", run, *PLAY).returncode == 0


@pytest.mark.parametrize("place", ["settings.json", "metrics.json"])
@pytest.mark.parametrize("form", ["{file}:Plant", "sim:deep-sea-treasure-v0"])
def test_no_stored_address_is_imported(plant, imported, edit, tmp_path, monkeypatch, place, form):
    monkeypatch.syspath_prepend(tmp_path / "project")
    run = untrained_run("deep-sea-treasure-v0", tmp_path / "run")
    task = {"source": form.format(file=plant.rpartition(":")[0]), "env_args": {}}
    stored = {"task": task} if place == "metrics.json" else {"source": task["source"]}
    edit(run / place, lambda data: data.update(stored))
    with pytest.raises(AnyprefError, match="have not named"):
        reopen(RunFolder(run))
    assert not imported()


def test_stored_arguments_cannot_steer_code_that_was_named(plant, stopped, edit, tmp_path):
    folder, victim = RunFolder(stopped(plant)), tmp_path / "victim"

    def store(**env_args):
        edit(folder.settings, lambda data: data["settings"].update(env_args=env_args))

    for env_args in ({"trace": str(victim)}, {"outputs": {str(victim): 1}}):
        store(**env_args)
        for source in (None, plant):
            with pytest.raises(AnyprefError, match=r"have not named.*--env-arg.*victim"):
                reopen(folder, source)
    store(trace=str(victim))
    assert reopen(folder, plant, {"trace": None}) and not victim.exists()
    store(rooms=3, heated=True)
    assert reopen(folder).env_args == {"rooms": 3, "heated": True}


def test_installed_tasks_open_unasked_unless_they_are_passed_text(stopped, another_user, edit):
    another_user()
    folder = RunFolder(stopped("fruit-tree-v0"))
    for source, env_args in [
        ("fruit-tree-v0", {"depth": 5}),
        ("deep-sea-treasure", {"treasures": "deep-ols"}),
        ("minecart-v0", {"config": "/elsewhere.json"}),
    ]:
        edit(folder.settings, lambda data, source=source: data.update(source=source))
        edit(folder.settings, lambda data, args=env_args: data["settings"].update(env_args=args))
        if source == "minecart-v0":
            with pytest.raises(AnyprefError, match="pass text as config"):
                reopen(folder)
        else:
            assert reopen(folder).env_args == env_args


def test_resume_imports_no_stored_source_or_teacher(plant, stopped, imported, another_user, cli):
    teacher = plant.replace(":Plant", ":advise")
    run = stopped(plant)
    another_user()
    imported()
    assert suggested(cli("resume", run).stderr) == ["resume", str(run), "--env", plant]
    run = stopped("fruit-tree", **{"teaching.teacher": teacher})
    assert suggested(cli("resume", run).stderr) == ["resume", str(run), "--teacher", teacher]
    assert not imported()


def test_chat_opens_the_dialogue_whatever_the_run_says(plant, imported, stopped, edit, tmp_path):
    run = untrained_run("deep-sea-treasure-v0", tmp_path / "run")
    edit(run / "settings.json", lambda data: data.update(name="restaurant-dialogue", source=plant))
    with pytest.raises(AnyprefError, match="are not those of restaurant-dialogue"):
        anypref.chat(run)
    assert not imported()


def test_an_algorithm_is_named_by_learning_with_it(tmp_path, monkeypatch):
    address = f"{tmp_path}/mine.py:Mine"
    require_named("anchored", "anypref learn")
    with pytest.raises(AnyprefError, match=r"mine\.py:Mine.*`the command`"):
        require_named(address, "the command")
    Origin.new("task", "task", resolve().model_copy(update={"algorithm": address}))
    require_named(address, "the command")
    with pytest.raises(AnyprefError, match="have not named"):
        require_named("mine.py:Mine", "the command")  # another file, from this folder


def test_measuring_again_passes_no_stored_text(plant, edit, tmp_path):
    run, stored = untrained_run(plant, tmp_path / "run"), {"trace": str(tmp_path / "victim")}
    edit(run / "settings.json", lambda data: data["settings"].update(env_args=stored))
    with pytest.raises(AnyprefError, match="pass text as trace"):
        anypref.analyse(run, env=plant)
    assert not (tmp_path / "victim").exists()
