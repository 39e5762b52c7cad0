# Everything is installed into .venv, from a bare Python 3.11 or newer.
PYTHON ?= python3
MODEL ?= local
REQUEST ?= Find the 1000th prime and the 2000th prime, then multiply them.

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Recipes read these from the environment, so that quotes and semicolons in them stay text.
export MODEL
export DEMO_REQUEST = $(value REQUEST)
# The tests start hundreds of processes, and each would compile Ferrule again.
unexport PYTHONDONTWRITEBYTECODE

MODEL_INSTALLED := $(if $(filter local local:%,$(MODEL)),.venv/local,.venv/base)

.PHONY: demo trip-planner evidence-review support-desk test lint test-model test-browser test-cluster test-interop test-train servers chaos soak fuzz bench bench-database bench-temporal bench-injection

demo: $(MODEL_INSTALLED)
	@$(BIN)/ferrule run examples/demo/tools.py "$$DEMO_REQUEST" --model "$$MODEL"

trip-planner evidence-review support-desk: $(MODEL_INSTALLED)
	@$(BIN)/python -m examples.$(subst -,_,$@) --model "$$MODEL" $(ARGS)

evidence-review: .venv/examples

test: lint
	$(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-model: .venv/dev .venv/local .venv/search
	$(BIN)/pytest -q tests/models/local
	$(BIN)/pytest -q -m model

test-browser test-cluster test-interop: .venv/dev
	$(BIN)/pytest -q -m $(@:test-%=%) $(ARGS)

test-cluster: servers

servers: .venv/dev
	@$(BIN)/python -m tests.cluster

chaos: servers
	$(BIN)/python -m tests.chaos $(ARGS)

bench-database: .venv/dev
	$(BIN)/python -m benchmarks.database $(ARGS)

bench-temporal: servers
	$(BIN)/python -m benchmarks.temporal $(ARGS)

test-train: .venv/dev .venv/train
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -m train --numprocesses 2 --dist worksteal $(ARGS)

soak: .venv/dev
	$(BIN)/python -m tests.soak $(ARGS)

FUZZ ?= streams arguments markup configuration
fuzz: .venv/dev
	$(INSTALL) atheris
	for target in $(FUZZ); do $(BIN)/python -m tests.fuzz $$target $(ARGS) || exit; done

bench: .venv/dev
	$(BIN)/python -m benchmarks.overhead $(ARGS)
	$(BIN)/python -m benchmarks.safety
	$(BIN)/python -m benchmarks.growth

# AgentDojo brings many packages of its own, so it gets an environment to itself.
bench-injection: .benchmarks/agentdojo/installed
	.benchmarks/agentdojo/bin/python -m benchmarks.injection $(ARGS)

.benchmarks/agentdojo/installed: pyproject.toml benchmarks/injection/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable . --requirement benchmarks/injection/requirements.txt
	@touch $@

.venv/base: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Ferrule needs Python 3.11 or newer. Name one with PYTHON=.")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(INSTALL) --editable .
	@touch $@

.venv/dev: .venv/base
	$(INSTALL) --group dev
	@touch $@

.venv/examples: .venv/base
	$(INSTALL) --group examples
	@touch $@

.venv/local: .venv/base
	@echo "Installing PyTorch and transformers. This can take a few minutes."
	$(INSTALL) --editable ".[local]"
	@touch $@

.venv/train: .venv/local
	$(INSTALL) --editable ".[train]"
	@touch $@

.venv/search: .venv/base
	$(INSTALL) --editable ".[search]"
	@touch $@
