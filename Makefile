PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs

demo: $(VENV)/installed
	mkdir -p build
	$(BIN)/graphdef summary examples/digits.pb
	$(BIN)/graphdef optimize examples/digits.pb build/digits.pb
	$(BIN)/graphdef run build/digits.pb --feed image=examples/digits.npy --output digit

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -q -n auto

docs: $(VENV)/installed-test
	$(BIN)/python tools/generate_op_docs.py
	$(BIN)/python tools/generate_api_docs.py

# mypy cannot follow an editable install's folder mapping, so it checks an installed copy.
lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/typed
	$(BIN)/python -m pip install -q --no-deps --target build/typed .
	cd build/typed && $(abspath $(BIN))/mypy --strict --cache-dir ../../.mypy_cache -p graphdef

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@ $(VENV)/installed
