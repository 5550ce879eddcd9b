# Needs only make and Python 3.11 or newer. Each target sets up what it uses in .venv.
PYTHON ?= python3
VENV ?= .venv
# Targets and commands use relative paths, since make would split the clone's path at a space.
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install
# A new environment must not be made by the Python of the one that it replaces.
export PATH_WITHOUT_VENV := $(PATH)
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: help lab app quick test lint lessons site benchmark data openmp always

help:  ## list these targets
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1: \2/p' Makefile

lab: openmp  ## open the first lesson in JupyterLab
	$(BIN)/jupyter lab notebooks/01_audit_your_own_model.ipynb $(ARGS)

app: openmp  ## serve the upload-and-audit app
	$(BIN)/voila notebooks/app.ipynb $(ARGS)

quick: $(VENV)/.dev  ## run the tests that need no browser, lesson or simulation, in under a minute
	OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/support tests/inputs tests/predictions tests/plots \
		tests/regions/test_merging.py tests/kernels/test_estimate.py \
		--ignore=tests/predictions/test_contract.py $(ARGS)

# A lesson's cells share a kernel, so each file stays on one worker. The kernels keep their
# figures for the site.
test: $(VENV)/.dev  ## run the tests, the doctests and the lessons
	OMP_NUM_THREADS=1 PYTHONSTARTUP="$$PWD/tools/keep_live.py" $(BIN)/pytest \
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

# Without OpenMP the first audit would fail, so the remedy is given before Jupyter opens.
openmp: $(VENV)/.lab
	@$(BIN)/python -m tools.check_openmp

# The stamp changes only when the environment is made anew, and then everything is installed again.
$(VENV)/.python: always
	@PATH="$$PATH_WITHOUT_VENV" $(PYTHON) tools/make_venv.py $(VENV)

$(VENV)/.lab: pyproject.toml $(VENV)/.python
	$(INSTALL) --editable ".[lab]"
	touch $@

$(VENV)/.dev: pyproject.toml $(VENV)/.python
	$(INSTALL) --editable ".[lab,dask,fast,train,dev]"
	touch $@ $(VENV)/.lab
