"""The docs' Python runs as written, and their links and commands exist."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages(language=None):
    chosen = [page for page in PAGES if language is None or blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.mark.slow
@pages("python")
def test_the_python_runs(page, trained, optimised, tmp_path, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if 'out="runs/dst"' not in code:
        shutil.copytree(trained("treasure"), tmp_path / "runs" / "dst")
    if "runs/dialogue" in code and 'out="runs/dialogue"' not in code:
        shutil.copytree(trained("dialogue"), tmp_path / "runs" / "dialogue")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__docs__"}
    exec(compile(code, page.name, "exec"), names)
    assert len(names) > 2


@pages("sh")
def test_the_commands_parse(page):
    from anypref.cli import app

    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("anypref "):
            words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
            command = app.parse_args(words, exit_on_error=False)[0]
            assert command.__name__ == words[0]


@pages()
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_tables_of_results_are_those_of_the_recorded_seeds(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    filled = runpy.run_path(str(ROOT / "benchmarks" / "tables.py"))["filled"]
    assert sum("<!-- table:" in page.read_text("utf-8") for page in PAGES) > 1
    for page in PAGES:
        assert filled(page) == page.read_text("utf-8"), "run benchmarks/tables.py"
