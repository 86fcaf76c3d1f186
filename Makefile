PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-thorough test-all lint

demo: .venv/.installed
	$(BIN)/wfcv init --sample
	$(BIN)/wfcv run

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

test-thorough: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m "thorough and not slow"

test-all: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal -m ""

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch .venv/.installed $@
