export PYTHON ?= python3
BIN := .venv/bin
PYTHON_ERROR = $(shell $(PYTHON) pondcast/__init__.py 2>&1)
INSTALL = $(if $(PYTHON_ERROR),$(error $(PYTHON_ERROR)))UV_COMPILE_BYTECODE=0 deploy/install.sh .venv --editable

.PHONY: demo test lint install

demo: install
	@$(BIN)/pondcast demo

test: .venv/.dev
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.installed

# The passwords that docker-compose.yml asks for.
.env:
	@umask 077; $(PYTHON) -c 'import secrets; [print(f"{n}_PASSWORD={secrets.token_hex(20)}") for n in ("DATABASE", "BROKER")]' >$@
