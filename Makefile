PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FLOORS ?= .venv-floors
TORCH ?= torch==2.13.0
PYTEST := pytest -n auto --dist worksteal
QUICK := not slow and not long and not full
FLOOR_TESTS := $(QUICK)

# uv compiles no bytecode, so each of the many programs that the tests start would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-quick test-floors test-release lint bench

demo: $(VENV)/.installed
	$(BIN)/benchkit compare --methods multiple,multikt

install: $(VENV)/.installed-all

test: install
	$(BIN)/$(PYTEST) $(TESTS)

test-quick: $(VENV)/.installed-dev
	$(BIN)/$(PYTEST) -m "$(QUICK)" $(TESTS)

# The lowest declared version of every direct dependency, in a folder with a space in its name.
test-floors: $(FLOORS)/.installed
	set -e; bin="$$(cd "$(FLOORS)/bin" && pwd)"; scratch="$$(mktemp -d)"; trap 'rm -rf "$$scratch"' EXIT; \
	mkdir "$$scratch/My Project"; \
	"$$bin"/$(PYTEST) -m "$(FLOOR_TESTS)" --basetemp "$$scratch/My Project/tests" $(TESTS); \
	cd "$$scratch/My Project"; unset BENCHKIT_HOME MLFLOW_TRACKING_URI; \
	"$$bin/benchkit" compare --methods multiple,multikt --splits 6 --targets 2; \
	test -s benchkit-runs/mlflow.db; ls benchkit-runs/artifacts/*/artifacts/report.html; \
	test "$$(ls ..)" = "My Project"

# What `make test` and `make test-floors` leave out for its time.
test-release: install
	$(BIN)/$(PYTEST) -m full --timeout 1800 $(TESTS)
	$(MAKE) test-floors FLOOR_TESTS="long and not slow and not full"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# EasyFSL goes without torchvision, which stored features do not need.
bench: install
	$(BIN)/uv pip install --quiet --python $(VENV) --no-deps easyfsl==1.5.0
	set -e; for script in tests/speed/bench_*.py; do $(BIN)/python $$script; done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "benchkit needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet uv

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a minute or two."
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(VENV) --editable '.[test,lint]'
	@touch $@ $(VENV)/.installed

# pip installs torch first, so that it takes a CPU build wherever it is set up to find one. uv keeps that.
$(VENV)/.installed-all: pyproject.toml | $(BIN)/uv
	@echo "Installing into $(VENV), which takes a minute or two."
	$(BIN)/pip install --quiet --no-compile --no-deps $(TORCH)
	$(BIN)/uv pip install --quiet --python $(VENV) --editable '.[test,lint,skada,backbones]'
	@touch $@ $(VENV)/.installed-dev $(VENV)/.installed

$(FLOORS)/.installed: pyproject.toml | $(BIN)/uv
	$(PYTHON) -m venv --clear --without-pip $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable '.[test]'
	$(FLOORS)/bin/python .ci/floors.py dask test
	@touch $@
