# Each target sets up what it needs: a virtual environment in .venv, and Pango for the PDF.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

.PHONY: report test types quick-tests test-long benchmark validate pango

report: .venv/product pango
	$(BIN)/jmreport run studies/pbc/study.yaml

test: .venv/tools pango
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(MAKE) --jobs=2 --no-print-directory types quick-tests

# mypy takes two minutes on one core, so `test` runs it beside the tests.
types: .venv/tools
	$(BIN)/mypy

quick-tests: .venv/tools
	$(PYTEST) -m 'not long'

test-long: .venv/tools pango
	$(PYTEST) -m long

benchmark: .venv/tools pango
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.against_jm
	$(BIN)/python -m benchmarks.against_jmbayes2
	$(BIN)/python -m benchmarks.against_dharma
	$(BIN)/python -m benchmarks.against_mmrm
	$(BIN)/python -m benchmarks.estimands
	$(BIN)/python -m benchmarks.five_markers
	$(BIN)/python -m benchmarks.hard_models
	$(BIN)/python -m benchmarks.against_vajointsurv
	$(BIN)/python -m benchmarks.recurrent
	$(BIN)/python -m benchmarks.repairs
	$(BIN)/python -m benchmarks.one_step_scaling
	$(BIN)/python -m benchmarks.workers

validate: .venv/product
	$(BIN)/python -m validation
	$(BIN)/python -m validation.estimates
	$(BIN)/python -m validation.changing
	$(BIN)/python -m validation.event_histories
	$(BIN)/python -m validation.convergence age
	$(BIN)/python -m validation.convergence sweep
	$(BIN)/python -m validation.estimands
	$(BIN)/python -m validation.likelihood_ratios
	$(BIN)/python -m validation.repairs
	$(BIN)/python -m validation.repairs --power
	$(BIN)/python -m validation.accuracy
	$(BIN)/python -m validation.sampler
	$(BIN)/python -m validation.monte_carlo_error

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/tools: .venv/product
	$(PIP) --editable '.[dev]'
	touch $@

pango: .venv/product
	@$(BIN)/python -c 'import weasyprint' >/dev/null 2>&1 || sh scripts/install-pango.sh
