"""Nothing in a run folder makes a command write outside it."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from toys import Workshop
from untrained import untrained_run

import anypref
from anypref import AnyprefError
from anypref.store.files import append_csv, replacing, write_text
from anypref.store.folder import RunFolder

LINKS = ["symlink_to", "hardlink_to"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return untrained_run(Workshop, tmp_path_factory.mktemp("links") / "run")


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    return tmp_path / "outside"


def state(folder):
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("link", LINKS)
def test_linked_files_are_replaced_and_their_targets_left_alone(run, outside, link):
    names = [".lock", "report.html", "tensorboard/events.out.tfevents.1.host"]
    names += [str(path.relative_to(run)) for path in run.rglob("*") if path.is_file()]
    names += [".report.html.partial", ".metrics.json.partial", "agent/.agent.json.partial"]
    (run / "tensorboard").mkdir()
    for number, name in enumerate(set(names)):
        target, path = outside / str(number), run / name
        target.write_bytes(path.read_bytes() if path.exists() else b"mine")
        path.unlink(missing_ok=True)
        getattr(path, link)(target)
    before = state(outside)
    assert anypref.analyse(run, env=Workshop)["report"]
    (run / names[2]).write_text("as TensorBoard would")
    assert state(outside) == before and "<html" in (run / "report.html").read_text()


@pytest.mark.parametrize("name", ["agent", "earlier", "tensorboard", "choices"])
def test_a_linked_subfolder_is_refused(run, outside, cli, name):
    (run / name).mkdir(exist_ok=True)
    (run / name).rename(outside / name)
    (run / name).symlink_to(outside / name)
    before = state(outside)
    if name == "choices":
        result = cli("choose", run, "--maximise", "output", "--no-confirm")
        assert result.returncode == 2 and "leads out of the run folder" in result.stderr
    else:
        with pytest.raises(AnyprefError, match="leads out of the run folder"):
            anypref.analyse(run, env=Workshop)
    assert state(outside) == before


def test_a_linked_seed_is_refused(stopped, outside, cli):
    run = stopped("fruit-tree", seeds=2)
    (run / "seed-1").symlink_to(outside)
    for name in ("resume", "analyse"):
        assert "seed-1 leads out" in cli(name, run).stderr
    assert not state(outside)


def test_a_link_to_nothing_creates_nothing(run, outside):
    for name in (".lock", "report.html"):
        (run / name).symlink_to(outside / name)
    anypref.analyse(run, env=Workshop)
    assert not state(outside)


def test_the_folder_that_the_user_names_may_be_a_link(run, tmp_path):
    (tmp_path / "latest").symlink_to(run)
    anypref.analyse(tmp_path / "latest", env=Workshop)
    assert (run / "report.html").exists() and (run / "earlier/1/agent").exists()


def test_appending_drops_what_came_after_the_kept_bytes(tmp_path):
    file = tmp_path / "episodes.csv"
    size = append_csv(file, [["=é", "b"], [1, 2]], 0)
    append_csv(file, [[3, 4], [5, 6]], size)
    assert append_csv(file, [[7, 8]], size) == file.stat().st_size
    assert file.read_text(encoding="utf-8") == "'=é,b\n1,2\n7,8\n"
    with pytest.raises(AnyprefError, match="truncated"):
        append_csv(file, [], 100)


@pytest.mark.parametrize("link", LINKS)
def test_appending_never_writes_through_a_link(tmp_path, link):
    (target := tmp_path / "target").write_text("a\n1\n")
    getattr(file := tmp_path / "episodes.csv", link)(target)
    assert append_csv(file, [[2]], 2) == 4
    assert (file.read_text(), target.read_text()) == ("a\n2\n", "a\n1\n")


def test_writers_of_one_file_do_not_meet(tmp_path):
    file = tmp_path / "report.html"
    with replacing(file) as partial:
        partial.write_text("slow")
        write_text(file, "quick")
    assert file.read_text() == "slow" and list(tmp_path.iterdir()) == [file]


def test_analyses_at_once_all_succeed(run):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(anypref.analyse, [run] * 4))
    assert [result["report"] for result in results] == [str(run / "report.html")] * 4


def test_the_lock_can_be_waited_for_and_clears_an_abandoned_checkpoint(tmp_path):
    folder, taken = RunFolder(tmp_path), threading.Event()

    def take(wait):
        with folder.locked(wait):
            taken.set()

    with ThreadPoolExecutor() as pool, folder.locked():
        (left := tmp_path / ".checkpoint.safetensors.0123.partial").touch()
        assert "in use" in str(pool.submit(take, False).exception())
        pool.submit(take, True)
        assert not taken.wait(0.2)
    assert taken.is_set() and not left.exists()
