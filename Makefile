PYTHON ?= python3
BIN := .venv/bin
FLOORS := .venv-floors

.PHONY: demo test test-floors lint docs wheels release check-install gpu-check

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

# Old releases of Matplotlib and scikit-learn use what pyparsing and pytest have since deprecated.
OLD_WARNINGS := -W ignore::pyparsing.warnings.PyparsingDeprecationWarning -W ignore::pytest.PytestRemovedIn10Warning

test-floors: $(FLOORS)/installed
	$(FLOORS)/bin/pytest -q -n 2 --dist loadfile $(OLD_WARNINGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs

wheels: .venv/installed
	$(BIN)/python tools/build.py

release: .venv/installed
	$(BIN)/python tools/build.py --release

check-install: wheels
	PYTHON=$(PYTHON) tools/check_install.sh

# Where xformers has no wheel, the check itself says what is lacking.
gpu-check: .venv/installed
	-$(BIN)/pip install --quiet --constraint constraints.txt --only-binary xformers --editable ".[xformers]"
	$(BIN)/python tools/gpu_check.py

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Each `name>=version` of pyproject.toml, pinned to that version. On Linux, that torch brings gigabytes of CUDA.
# lifelines needs pandas 2, so its fits are pooled only here.
$(FLOORS)/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	grep -oE '"[^"]+>=[0-9.]+"' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install --quiet --constraint $(FLOORS)/floors.txt --editable ".[dev]" lifelines
	touch $@
