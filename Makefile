# Everything is installed into .venv and .tools; delete the two to start afresh.
PYTHON ?= python3
BIN := .venv/bin
# Many tests wait for virtual boards in real time, so there are more workers than cores.
PYTEST := $(BIN)/pytest -q -n $(shell expr $$(nproc) + 2) --dist worksteal
export MOTEWISE_CACHE ?= $(CURDIR)/.tools

.PHONY: demo test kernels browser lint bench papers soak test-home-assistant

demo: .venv/.product
	$(BIN)/motewise sim --report demo.html

test: kernels browser
	$(PYTEST)

kernels: .venv/.dev
	$(BIN)/python tests/compile_kernels.py

# The page's tests drive the Chromium on PATH.
browser:
	@command -v chromium >/dev/null || boards/rig/packages chromium

# The real Home Assistant discovers a fleet. It takes 1.2 GB in .tools.
test-home-assistant: .venv/.dev
	PYTHONPATH=tests $(BIN)/python tests/home_assistant/check.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench ONLY=birch` runs tests/bench/bench_birch.py alone.
ONLY ?= *
bench: .venv/.dev browser
	@set -e; for script in tests/bench/bench_$(ONLY).py; do MOTEWISE_COMPILE=now PYTHONPATH=tests $(BIN)/python $$script; done

# The three papers' examples and claims, run again. `make papers SMALL=1` is the quick form.
papers: .venv/.product
	$(BIN)/python -m papers papers.html $(if $(SMALL),--small)

# Random fault mixes for MINUTES, and then every test at its full size, which takes an hour or more.
# `make soak SEED=7` replays one mix and stops.
MINUTES ?= 5
soak: .venv/.product
	$(BIN)/python -m motewise_sim.soak --minutes $(MINUTES) $(if $(SEED),--seed $(SEED))
	$(if $(SEED),,MOTEWISE_FULL=1 $(MAKE) test test-boards)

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
