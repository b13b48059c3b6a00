# Every target does its own set-up, in .venv.
PYTHON ?= python3
# Pinned, so that pip does not wander to another build. For the CPU build on Linux, see the README.
TORCH ?= torch==2.13.0
WORK ?= .work
FAULTS ?= 3

# The tests start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

BIN := .venv/bin
OFFLINE := $(BIN)/python -m tests.support.offline
CONDA_FORGE := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix

.PHONY: demo test test-cluster test-pyg lint benchmark benchmark-pyg gpu

demo: .venv/installed
	$(BIN)/gaedist demo

# Two processes share the cores, so idle threads must not spin.
test: .venv/installed-dev
	OMP_WAIT_POLICY=PASSIVE $(OFFLINE) $(BIN)/pytest -m "not cluster" -n 2 --dist loadgroup --no-loadscope-reorder

# Those on a private Ray run beside those on the cluster, each in a network of its own.
test-cluster: .venv/installed-dev
	$(OFFLINE) $(BIN)/pytest -m "cluster and ray" & alone=$$!; \
	GAEDIST_FAULTS=$(FAULTS) $(OFFLINE) $(BIN)/pytest -m "cluster and not ray"; status=$$?; \
	wait $$alone && exit $$status

test-pyg: $(WORK)/pyg/installed-dev
	$(WORK)/pyg/bin/pytest -m pyg tests/sampling tests/pyg

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed $(WORK)/pyg/installed $(WORK)/dgl/installed $(WORK)/cornac/installed
	$(BIN)/python benchmarks/time_to_rmse.py $(WORK)

benchmark-pyg: $(WORK)/pyg/installed-dev
	$(WORK)/pyg/bin/python benchmarks/make_graph.py $(WORK)/10m --users 48000
	$(WORK)/pyg/bin/python benchmarks/sampler.py $(WORK)/10m
	$(WORK)/pyg/bin/python benchmarks/gcmc_speed.py $(WORK)/10m

gpu: .venv/installed-dev
	$(BIN)/python benchmarks/gpu.py --work $(WORK)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(WORK)/minio/bin/minio:
	$(CONDA_FORGE) $(abspath $(WORK)/minio) minio-server

$(WORK)/pyg/installed:
	$(CONDA_FORGE) $(abspath $(@D)) python=3.11 pip pyg-lib pytorch_sparse pytorch_geometric pyarrow 'pytorch=*=cpu*'
	touch $@

$(WORK)/pyg/installed-dev: $(WORK)/pyg/installed pyproject.toml
	$(@D)/bin/python -m pip install --quiet --editable ".[pyg]" cloudpickle hypothesis pandas pytest pytest-timeout
	$(@D)/bin/python -c "import pyg_lib, torch_sparse"
	touch $@

$(WORK)/dgl/installed:
	$(CONDA_FORGE) $(abspath $(@D)) python=3.11 pip
	$(@D)/bin/pip install --quiet torch==2.2.1 dgl==2.1.0 torchdata==0.7.1 'numpy<2' pandas 'pyarrow<18' pydantic pyyaml
	touch $@

$(WORK)/cornac/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet cornac==3.4.0 pyarrow
	touch $@
