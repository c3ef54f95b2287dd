# Every target creates .venv and installs what it needs. Pass options with ARGS, as in: make test ARGS="-k lease"
PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime-installed
DEV := .venv/.dev-installed
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: help demo test test-slow test-node check lab bench screenshots

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "make %-12s %s\n", $$1, $$2}'

demo: $(RUNTIME) ## Open the app on a generated cluster
	$(BIN)/kube-node-inspector --demo $(ARGS)

test: $(DEV) ## Run the tests
	$(BIN)/pytest $(ARGS)

test-slow: $(DEV) ## Run the tests that wait minutes for real controllers
	$(BIN)/pytest -m slow --timeout 1800 $(ARGS)

test-node: $(DEV) ## Run the tests with a real kubelet (Linux, as root)
	$(BIN)/pytest -m node $(ARGS)

check: $(DEV) ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(DEV) ## Run a small real cluster until Ctrl-C, and print its kubeconfig
	$(BIN)/python -m tests.lab $(ARGS)

bench: $(DEV) ## Measure speed and memory beside k9s (ARGS=--help)
	$(BIN)/python -m tests.bench $(ARGS)

screenshots: $(DEV) ## Draw the pictures in assets/ again
	$(BIN)/python -m tests.screenshots $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(DEV): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch $@ $(RUNTIME)
