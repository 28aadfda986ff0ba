PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-lowest lint benchmarks

demo: $(VENV)/installed
	test -f starter/experiment.toml || $(BIN)/symorg example starter
	$(BIN)/symorg run starter/experiment.toml

# One thread for each worker, or the workers fight over the cores.
test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

# The same tests, with each dependency at its lower bound.
LOWEST = $(VENV)/lowest
test-lowest: $(VENV)/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --extra dask --python $(LOWEST) pyproject.toml > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable ".[dev]"
	touch $(LOWEST)/installed-dev
	$(MAKE) test VENV=$(LOWEST)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers pin their own versions of shared libraries, so they get an environment of their own.
PEERS = $(VENV)/peers
benchmarks: $(VENV)/installed-dev $(PEERS)/installed
	set -e; export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1; \
	for script in benchmarks/[!_]*.py; do \
	    echo "## $$script"; \
	    $(BIN)/python $$script $$(grep -q -e --peer-python $$script && echo --peer-python $(PEERS)/bin/python); \
	done

$(PEERS)/installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet pennylane pennylane-catalyst qiskit-experiments qiskit-machine-learning mthree quimb pauli-prop
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/installed
