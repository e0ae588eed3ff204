# Needs Python 3.11 or later. uv is installed into .tools, and the locked packages into .venv.
PYTHON ?= python3
UV := .tools/bin/uv

.PHONY: demo test lint setup

demo: setup
	.venv/bin/anypref learn deep-sea-treasure

test: setup
	.venv/bin/pytest -n 2 --dist worksteal $(ARGS)

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

setup: $(UV)
	$(UV) sync --quiet --locked --extra all --python .tools/bin/python

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet uv
