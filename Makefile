# Needs only make and Python 3.11 or newer. Each target sets up what it uses in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL ?= $(BIN)/python -m pip install
export PATH := $(BIN):$(PATH)

.PHONY: help lab app quick test lint lessons site benchmark data

help:  ## list these targets
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1: \2/p' Makefile

lab: $(VENV)/.lab  ## open the first lesson in JupyterLab
	$(BIN)/jupyter lab notebooks/01_audit_your_own_model.ipynb $(ARGS)

app: $(VENV)/.lab  ## serve the upload-and-audit app
	$(BIN)/voila notebooks/app.ipynb $(ARGS)

quick: $(VENV)/.dev  ## run the tests that need no browser, lesson or simulation, in under a minute
	OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/support tests/inputs tests/predictions tests/plots \
		tests/regions/test_merging.py tests/kernels/test_estimate.py \
		--ignore=tests/predictions/test_contract.py $(ARGS)

# A lesson's cells share a kernel, so each file stays on one worker. The kernels keep their
# figures for the site.
test: $(VENV)/.dev  ## run the tests, the doctests and the lessons
	OMP_NUM_THREADS=1 PYTHONSTARTUP=$(CURDIR)/tools/keep_live.py $(BIN)/pytest \
		--nbval --nbval-current-env --numprocesses=auto --maxprocesses=4 --dist=loadfile \
		--no-loadscope-reorder $(ARGS)

lint: $(VENV)/.dev  ## check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lessons: $(VENV)/.dev  ## run the lessons and save their pictures
	$(BIN)/python -m tools.refresh_lessons $(ARGS)

site: $(VENV)/.dev  ## build the manual and the live lessons into build/site, and check the links
	$(BIN)/python -m tools.build_site

benchmark: $(VENV)/.dev  ## print the speed table
	$(BIN)/python -m benchmarks.speed $(ARGS)

data: $(VENV)/.lab  ## download the three public data sets
	$(BIN)/python -c "from trustkit.datasets import *; compas(); football(); housing()"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.lab: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[lab]"
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[lab,dask,fast,train,dev]"
	touch $@ $(VENV)/.lab
