# PROFILE is a profile of settings.ini; DATA the folder of public data sets; ONLY part of an experiment's name.
# AGAIN=1 also runs experiments that are up to date; CORES limits the cores in use.
PROFILE ?= paper
DATA ?= data/external
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: reproduce test lint export refresh lab data ship mark install wheel lowest docs numbers fuzz

reproduce: export
	$(BIN)/python tools/reproduce.py $(PROFILE) --data "$(DATA)" $(if $(ONLY),--only "$(ONLY)") $(if $(AGAIN),--again) $(if $(CORES),--cores $(CORES))

test: lint
	DATA="$(abspath $(DATA))" $(BIN)/python -m pytest -q -n 2
	$(BIN)/python tools/reproduce.py smoke --data "$(DATA)"

lint: $(READY)
	$(BIN)/python tools/export.py --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check -q odgr llmplan odgr_llmplan tests tools
	$(BIN)/mypy
	$(BIN)/lint-imports

# In a clone, also merge notebooks cell by cell, and check each commit.
install: $(READY)
	if test -e .git; then \
	  git config merge.nbdev-merge.driver '"$(abspath $(BIN))/nbdev-merge" %O %A %B %P' && \
	  { $(BIN)/pre-commit install || echo "no pre-commit hook was installed"; }; \
	fi

wheel: $(READY)
	$(BIN)/python tools/check_wheel.py

# The same with the oldest version of each dependency that pyproject.toml allows.
lowest: $(READY)
	$(BIN)/python tools/check_wheel.py --lowest

docs: $(READY)
	$(BIN)/python tools/build_site.py

# Rewrite the numbers that the manual quotes from figures/.
numbers: $(READY)
	$(BIN)/python tools/quoted.py

# Ten minutes on one parser: make fuzz PARSER=traces
fuzz: $(READY)
	$(BIN)/pip install -q atheris
	$(BIN)/python tools/fuzz.py $(PARSER)

export: $(READY)
	$(BIN)/python tools/export.py

# Rerun a notebook and save its outputs: make refresh NB=nbs/odgr/core/trace.ipynb
refresh: export
	$(BIN)/python tools/refresh.py $(NB)

# From the project's root, because JupyterLab shows no picture from above its own folder.
lab: $(BIN)/jupyter-lab
	$(BIN)/jupyter-lab --LabApp.default_url=/lab/tree/nbs/start.ipynb

$(BIN)/jupyter-lab: | $(READY)
	$(BIN)/pip install -q -c constraints.txt -e ".[lab]"

data: $(READY)
	$(BIN)/llmplan fetch --out "$(DATA)"
	$(BIN)/python tools/fetch_odgr_data.py "$(DATA)"

# After PROFILE=scratch: ship its agents, networks and traces in the package.
ship: $(READY)
	$(BIN)/python tools/ship.py

# After a refactoring: check a sample, and keep the shipped files.
mark: export
	$(BIN)/python tools/ship.py --mark

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -c constraints.txt -e ".[all,dev]"
	touch $@
