PYTHON ?= python3
WORKERS ?= 1
BIN := .venv/bin
READY := .venv/ready
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

export ORT_DISABLE_TELEMETRY := 1

.PHONY: run test book lint guard bench notebooks results deep drift checking months timings setup

run: $(READY)
	$(BIN)/papermill notebooks/quickstart.ipynb out.ipynb --no-progress-bar
	@$(MAKE) --no-print-directory book

# The notebooks see only the shipped runs, and fail at once where one is missing.
test: $(READY)
	$(PYTEST) --dist worksteal
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && ESA_RESULTS="$$scratch" ESA_STORED_ONLY=1 \
		$(PYTEST) --dist loadfile --nbval --nbval-current-env --nbval-sanitize-with nbval.cfg notebooks
	@$(MAKE) --no-print-directory book
	$(PYTEST) --dist worksteal tests/browser

# Without --all, a cached page would not repeat its warnings.
book: $(READY)
	$(BIN)/jupyter-book build . --warningiserror --keep-going --all --quiet

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

guard: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m tools.drift check --workers 2

drift: $(READY)
	$(BIN)/python -m tools.drift measure

checking: $(READY)
	$(BIN)/python -m tools.checker

months: $(READY)
	$(BIN)/python -m tools.months

timings: $(READY)
	$(BIN)/python -m tools.timings

bench: $(READY)
	$(BIN)/python -m tools.bench

notebooks: $(READY)
	$(BIN)/python -m tools.notebooks $(ONLY)

results: $(READY)
	$(BIN)/python -m tools.results --workers $(WORKERS)

deep: $(READY)
	$(BIN)/python -m tools.deep $(ONLY) --workers $(WORKERS)

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@
