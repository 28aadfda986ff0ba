PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-lowest lint benchmarks

demo: $(VENV)/installed
	test -f starter/experiment.toml || $(BIN)/symorg example starter
	$(BIN)/symorg run starter/experiment.toml

# One thread for each worker, or the workers fight over the cores. Child processes reuse the bytecode.
test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
	    $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The same tests, with each dependency at its lower bound.
LOWEST = $(VENV)/lowest
test-lowest: $(VENV)/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --extra dask --extra pandas --python $(LOWEST) pyproject.toml > $(LOWEST)/pins.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) --constraint $(LOWEST)/pins.txt --editable ".[dev]"
	touch $(LOWEST)/installed-dev
	$(MAKE) test VENV=$(LOWEST)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers pin their own versions of shared libraries, so they get an environment of their own.
PEERS = $(VENV)/peers
# These measure a second core in wall time, so they run last and alone.
ALONE = output/gradient.log output/workers.log
TOGETHER = $(filter-out $(ALONE),$(patsubst benchmarks/%.py,output/%.log,$(sort $(wildcard benchmarks/[a-z]*.py))))
JOBS ?= 2
benchmarks: $(VENV)/installed-dev $(PEERS)/installed
	$(MAKE) --keep-going --jobs $(JOBS) $(TOGETHER)
	$(MAKE) $(ALONE)

# A script runs again only if the code has changed since it last ended.
output/%.log: benchmarks/%.py $(wildcard benchmarks/_*.py) $(shell find qiskit_symorg -name '*.py')
	rm -rf output/$* && mkdir -p output
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python $< \
	    $$(grep -q -e peer_options -e --peer-python $< && echo --peer-python $(PEERS)/bin/python) > $@.part
	mv $@.part $@

$(PEERS)/installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet pennylane pennylane-catalyst qiskit-experiments qiskit-machine-learning mthree quimb pauli-prop qulacs
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/installed
