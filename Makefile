# Everything is installed into .venv and .tools; delete the two to start afresh.
PYTHON ?= python3
BIN := .venv/bin
export MOTEWISE_CACHE ?= $(CURDIR)/.tools

.PHONY: demo test lint bench soak

demo: .venv/.product
	$(BIN)/motewise sim --report demo.html

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench ONLY=birch` runs tests/bench/bench_birch.py alone.
ONLY ?= *
bench: .venv/.dev
	@set -e; for script in tests/bench/bench_$(ONLY).py; do PYTHONPATH=tests $(BIN)/python $$script; done

MINUTES ?= 5
soak: .venv/.product
	$(BIN)/python -m motewise_sim.soak --minutes $(MINUTES) $(if $(SEED),--seed $(SEED))

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	$(BIN)/python -m motewise_sim.unix_port
	touch $@

.venv/.dev: .venv/.product
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	touch $@

include boards/boards.mk
