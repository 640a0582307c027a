PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheels release check-install

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheels: .venv/installed
	$(BIN)/python tools/build.py

release: .venv/installed
	$(BIN)/python tools/build.py --release

check-install: wheels
	PYTHON=$(PYTHON) tools/check_install.sh

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
