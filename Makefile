# onnxruntime has no build for Python 3.15.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-hazm

demo: .venv/package-installed
	$(BIN)/python scripts/demo.py

test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-hazm: .venv-hazm/installed
	.venv-hazm/bin/pytest tests/model/test_persian_parsers.py -k hazm

# The demo needs no extras.
.venv/package-installed: .python-version constraints.txt setup.cfg pyproject.toml
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed: .venv/package-installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# hazm has no build after Python 3.13. conda-forge has 3.12, and a torch without CUDA.
.venv-hazm/installed: setup.cfg
	rm -rf .venv-hazm
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-hazm --channel conda-forge python=3.12 pip pytorch-cpu=2.13
	.venv-hazm/bin/pip install --quiet --editable ".[hazm]" hazm==0.12.1 transformers==5.27.1 hypothesis pytest
	touch $@
