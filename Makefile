PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint soak pins

demo: $(INSTALLED)
	$(BIN)/crowdtwin demo

# Many tests mostly wait for a server or a browser.
test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

soak: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable '.[dev,gpu]'
	$(BIN)/pytest -s -m soak

pins:
	uv export --quiet --no-emit-project --no-hashes --no-annotate --no-header --extra polling -o deploy/requirements.txt

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
