# Needs Python 3.11 or later. uv is installed into .tools, and the locked packages into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
PYTEST := .venv/bin/pytest -n 2 --dist worksteal

.PHONY: demo test test-slow lint setup

demo: setup
	.venv/bin/anypref learn deep-sea-treasure

test: setup
	$(PYTEST) -m "not slow" $(ARGS)

# The tests that train to convergence, start several processes or open a browser.
test-slow: setup
	$(PYTEST) -m slow $(ARGS)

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
