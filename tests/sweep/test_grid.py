import pytest

from anypref import AnyprefError
from anypref.config.resolve import resolve
from anypref.store.origin import Origin
from anypref.sweep.cluster import _moved
from anypref.sweep.grid import read_cells, select
from anypref.sweep.inputs import unpack

GRID = """
source = "fruit-tree"
episodes = 100
seeds = 2
[[grid]]
algorithm = ["envelope", "naive"]
update.weights = [1, 4]
[[grid]]
algorithm = "envelope"
"update.weights" = [4, 8]
"""


@pytest.fixture
def read(tmp_path):
    def cells(text, encoding="utf-8"):
        (tmp_path / "sweep.toml").write_text(text, encoding)
        return read_cells(tmp_path / "sweep.toml")

    return cells


def test_grids_multiply_within_and_add_up_without_repeats(read):
    cells = read(GRID)
    pairs = [("envelope", 1), ("envelope", 4), ("naive", 1), ("naive", 4), ("envelope", 8)]
    assert [str(cell) for cell in cells] == [
        f"fruit-tree algorithm={name} update.weights={count} seed={seed}"
        for name, count in pairs
        for seed in (0, 1)
    ]
    assert read(GRID.replace("\n", "\r\n"), "utf-8-sig") == cells


def test_folders_outlive_a_larger_grid_but_not_a_changed_setting(read):
    before = {cell.folder for cell in read(GRID)}
    larger = GRID.replace("seeds = 2", "seeds = 3\ndevice = 'cpu'").replace("[1, 4]", "[2, 4, 1]")
    assert before < {cell.folder for cell in read(larger)}
    assert before.isdisjoint(cell.folder for cell in read(GRID.replace("100", "200")))


def test_a_grids_budget_replaces_the_shared_one_in_any_unit(read):
    for shared, own in (("minutes", "steps"), ("episodes", "minutes")):
        [cell] = read(f"source = 'fruit-tree'\n{shared} = 5\n[grid]\n{own} = [7]")
        assert cell.settings == {"source": "fruit-tree", own: 7}


def test_a_run_from_a_worker_names_the_senders_files(tmp_path):
    copy, home = tmp_path / "copy", tmp_path / "home"
    settings = resolve({"algorithm": f"{copy}/a.py:A", "teaching.teacher": f"{copy}/t.py:t"})
    moved = _moved(Origin.new("E", f"{copy}/e.py:E", settings), copy, home)
    assert moved.model_dump_json().count(str(home)) == 3


def test_only_picks_cells(read):
    cells = read(GRID)
    chosen = select(cells, {"algorithm": "naive,dol", "update.weights": [4, 8], "seed": 1})
    assert [str(cell) for cell in chosen] == ["fruit-tree algorithm=naive update.weights=4 seed=1"]
    with pytest.raises(AnyprefError, match="Did you mean 'algorithm'"):
        select(cells, {"algoritm": "naive"})
    with pytest.raises(AnyprefError, match="No cell"):
        select(cells, {"seed": 9})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = ", "Cannot read the sweep"),
        ("steps = 5", "needs a source"),
        (GRID.replace("update.weights =", "update.wieghts ="), "Did you mean 'update.weights'"),
        (GRID.replace("[1, 4]", "[1, -4]"), "update.weights=-4: Bad setting"),
        (GRID.replace("[1, 4]", "[]"), "no values"),
        ("source = 'x'\ngrid = 3", "should be a .grid. section"),
        ("source = 'absent.py:Env'", "There is no file"),
        ("source = 'x'\nfiles = ['*.npy']", "nothing in"),
        ("source = 'x'\nteaching.teacher = 'person'", "unattended"),
        (
            f"source = 'x'\n[grid]\nseed = {[*range(200)]}\nsteps = {[*range(1, 99)]}",
            "10,000 cells",
        ),
    ],
)
def test_a_bad_file_is_refused_before_anything_runs(read, text, message):
    with pytest.raises(AnyprefError, match=message):
        read(text)


def test_a_cell_carries_the_files_it_reads_and_follows_their_content(read, tmp_path):
    files = {"sim/env.py": "import rates, numpy", "sim/rates.py": "A = 1", "data/a.txt": "1"}
    for name, text in (files | {"sim/private.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    text = f"source = '{tmp_path}/sim/env.py:Env'\nfiles = ['data']"
    [cell] = read(text)
    assert dict(cell.inputs.paths) == {"source": "sim/env.py:Env"}
    unpack(cell.inputs.packed(), copy := tmp_path / "copy")
    assert {str(f.relative_to(copy)): f.read_text() for f in copy.rglob("*.*")} == files
    (tmp_path / "sim/rates.py").write_text("A = 2")
    assert read(text)[0].folder != cell.folder


def test_a_folder_of_other_files_is_left_alone(cli, read, tmp_path):
    read(GRID)
    result = cli("sweep", tmp_path / "sweep.toml", "--out", tmp_path)
    assert result.returncode == 2 and "holds files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.toml"]


def test_secrets_reach_no_label_or_folder_name(read):
    text = """source = 'x'
        env_args.api_key = 'hunter2'
        [grid]
        env_args.url = ['ftp://ann:hunter2@a', 'ftp://ann:hunter2@b']"""
    cells = read(text)
    assert [cell.label for cell in cells] == [f"env_args.url=ftp://<secret>@{x}" for x in "ab"]
    assert [c.folder for c in read(text.replace("hunter2", "new"))] == [c.folder for c in cells]
    with pytest.raises(AnyprefError, match="differ only in a secret"):
        read(text.replace("hunter2@b", "other@a"))


def test_linked_cells_are_refused(cli, read, tmp_path):
    read(GRID)
    for name in ("out", "outside"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / "cells").symlink_to(tmp_path / "outside")
    result = cli("sweep", tmp_path / "sweep.toml", "--out", tmp_path / "out")
    assert "leads out" in result.stderr and not any((tmp_path / "outside").iterdir())
