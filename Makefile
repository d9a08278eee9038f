PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
SOURCES := pyproject.toml setup.py $(wildcard bubs/engine/native/*)
KERAS_TESTS := tests/layers tests/tasks -k "not fresh_process"
export TF_CPP_MIN_LOG_LEVEL ?= 2

.PHONY: demo test test-all lint

demo: $(VENV)/.base
	@$(BIN)/python examples/demo.py
	@echo; echo '$$ bubs embed --model bubs-en --text "Bubs is a cat. Bubs is cute."'
	@$(BIN)/bubs embed --model bubs-en --text "Bubs is a cat. Bubs is cute."

test: $(VENV)/.test
	$(BIN)/python -m pytest

# `make test`, and then the tests that need Flair, other backends or other compilers.
test-all: test $(VENV)/.dev
	$(BIN)/python -m pytest -m live
	for backend in jax torch; do KERAS_BACKEND=$$backend $(BIN)/python -m pytest $(KERAS_TESTS) || exit; done

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: $(SOURCES) | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.test: $(SOURCES) | $(BIN)/python
	$(INSTALL) -e ".[test]"
	@touch $@ $(VENV)/.base

# torch comes first, so that Flair does not choose a build of its own.
$(VENV)/.dev: $(SOURCES) | $(BIN)/python
	$(INSTALL) torch==2.13.0
	$(INSTALL) -e ".[dev]"
	@touch $@ $(VENV)/.test $(VENV)/.base
