PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The pragma is `tsc --checkJs` for one file, and so leaves out the older files that it imports.
CHECKED_JS = $(shell grep -rl --include='*.js' '^// @ts-check' src)

.PHONY: demo test lint lint-js soak pins

demo: .venv/.runtime
	$(BIN)/crowdtwin demo

# The kernels are compiled first, or each worker would compile them. Many tests mostly wait for a server.
test: $(INSTALLED)
	$(BIN)/python -m crowdtwin.twin.service.runtime.warmup src/crowdtwin/twin/scenarios/site/site.yaml
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

lint: $(INSTALLED) lint-js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js: node_modules/.installed
	npx biome check $(CHECKED_JS)
	npx tsc --allowJs --noEmit --strict --target esnext --module esnext $(CHECKED_JS)

soak: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable '.[dev,gpu]'
	$(BIN)/pytest --numprocesses 4 --dist worksteal -raP -m soak

pins:
	uv export --quiet --no-emit-project --no-hashes --no-annotate --no-header --extra polling -o deploy/requirements.txt

# Without the development tools, and by uv, which takes a fraction of pip's time.
.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --no-compile --python $(BIN)/python --editable .
	touch $@

$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.runtime

$(BIN)/python:
	$(PYTHON) -m venv .venv

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --silent
	touch $@
