# Every target creates .venv and installs what it needs. Pass options with ARGS, as in: make test ARGS="-k lease"
PYTHON ?= python3 python3.13 python3.12 python3.11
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
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

test-slow: $(DEV) ## Run the tests that are too long for CI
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

# The link may be broken, as after an upgrade of Python. Then all that rests on it is made again.
ifeq ($(realpath $(BIN)/python),)
.PHONY: $(BIN)/python
endif

# With the first of PYTHON that will do.
$(BIN)/python:
	@for python in $(PYTHON); do \
		if "$$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then \
			echo "Creating .venv with $$python"; exec "$$python" -m venv --clear .venv; \
		fi; \
	done; \
	echo "Needs Python 3.11 or later with venv (on Debian, python3-venv). Name one with PYTHON=PATH." >&2; exit 1

# An environment that uv made has none.
$(BIN)/pip: | $(BIN)/python
	@test -e $@ || $(BIN)/python -m ensurepip --default-pip >/dev/null

$(RUNTIME): pyproject.toml constraints.txt $(BIN)/python | $(BIN)/pip
	@echo "Installing into .venv, which can take a minute"
	@$(INSTALL) .
	@touch $@

$(DEV): pyproject.toml constraints.txt $(BIN)/python | $(BIN)/pip
	@echo "Installing into .venv, which can take a minute"
	@$(INSTALL) '.[dev]'
	@touch $@ $(RUNTIME)
