# `make run` and `make test` need only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
CONFORMANCE := env CONFORMANCE_OPERATIONS=$(or $(OPERATIONS),1000) $(BIN)/pytest tests/conformance $(ARGS)
# The recipe reads DATA from its environment, so a path may hold spaces and quotes.
export DATA

.PHONY: run test lint wids conformance bench constraints

run: $(VENV)/.run
	@if [ -z "$$DATA" ]; then $(BIN)/python tests/support/sample_dataset.py sample-data; fi
	$(BIN)/dsindex serve "$${DATA:-sample-data}" $(ARGS)

# The tests start hundreds of processes. Where PYTHONDONTWRITEBYTECODE is set, each would compile the source again.
# Each that imports numpy would also start a BLAS thread, which spins for a tenth of a second.
test: $(VENV)/.dev
	env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 4 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Lets the tests read exports back with wids, which needs PyTorch.
wids: $(VENV)/.dev
	$(INSTALL) -e '.[dev-wids]'

# Every kind of drive: first those that mount here, then NFS and SMB in a small guest. Needs root.
conformance: $(VENV)/.dev
	$(CONFORMANCE) -n 4 -k 'not nfs and not smb'
	NETGUEST_TIMEOUT=7200 tests/support/netguest $(CONFORMANCE) -k 'nfs or smb'

bench: $(VENV)/.dev
	cd tests && $(abspath $(BIN))/python -m benchmarks $(ARGS)

# Pin whatever the virtual environment holds now.
constraints: $(VENV)/.dev
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dsindex needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[video]'
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.run
