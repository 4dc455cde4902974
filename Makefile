PYTHON ?= python3
BIN := .venv/bin
PACKAGES := pacecar sensors benchmark_assets resources
ON_THIS_MACHINE := not cluster and not slurm and not workload and not upstream
# Those that need no cluster. docs/reference/performance.md has the others.
BENCHMARKS := overhead try_start sensor_tick alert_tick readers tpu_latency verdicts bisection isolation change_points \
	lockstep report warehouse slow_warehouse fleet backfill slow_hosts curves profiles

.PHONY: install compiled demo ui test test-slow test-outside-data test-workloads test-cluster \
	test-slurm lint check-upstreams benchmarks docs pins schemas

install: .venv/installed

.venv/installed: pyproject.toml pins.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet --constraint pins.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraint pins.txt --editable '.[dev]'
	touch $@

# Exit code 1 is an answer too: the newer JAX is slower.
demo: install
	@$(BIN)/pacecar run demo || test $$? -eq 1
	@$(BIN)/pacecar report

ui: install
	$(BIN)/pacecar ui

# Tests start many processes, each of which would otherwise compile the source again.
compiled: install
	@$(BIN)/python -m compileall -q -x '/(workloads|suites|starter)/' $(PACKAGES)

test: compiled
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow and $(ON_THIS_MACHINE)'

test-slow: compiled
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'slow and $(ON_THIS_MACHINE)'

test-outside-data: install
	$(BIN)/pytest -m 'outside_data and not cluster and not workload'

test-workloads: install
	$(BIN)/pytest -m workload

# Dealt out one by one, as a few tests in a row take minutes each.
test-cluster: compiled
	$(BIN)/pytest --numprocesses 2 --maxschedchunk 1 -m 'cluster and not workload and not upstream'

# One at a time, as they preempt jobs and crash nodes.
test-slurm: compiled
	$(BIN)/pytest -m slurm tests/resources/launchers/slurm

check-upstreams: install
	@test -d "$(UPSTREAMS)" || { echo "Name the folder of checkouts: UPSTREAMS=..." >&2; exit 2; }
	PACECAR_UPSTREAMS="$(UPSTREAMS)" $(BIN)/pytest -rs -m upstream tests/upstreams

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build

benchmarks: install
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

pins:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate --output-file pins.txt pyproject.toml

schemas: install
	$(BIN)/pacecar schema suite > docs/schemas/suite.json
	$(BIN)/pacecar schema site > docs/schemas/site.json
	$(BIN)/pacecar schema quarantine > docs/schemas/quarantine.json
