PYTHON ?= python3
VENV ?= .venv
# The folder with adult.csv.gz, gpa.csv.gz, compas.csv.gz and hmda.csv.gz; see docs/benchmarks.md.
DATA ?= data
BIN := $(VENV)/bin
TEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder
PEER := .venv-peer
OXONFAIR := .venv-oxonfair
BENCH := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python

.PHONY: install demo test test-quick lint docs bench

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/fair-seldonian study -m algorithm=base,opt,tight out=outputs/demo \
		'study.sizes=[1000,1500,2000,3000,8000,16000,32000]' study.trials=30

test: install
	$(TEST)

test-quick: install
	$(TEST) -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: install
	$(BIN)/python docs/reference.py

# An unrelated project with our import name, so it gets an environment of its own.
$(PEER)/installed:
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/python -m pip install --quiet fair-seldonian==3.1.0
	touch $@

# It brings its own build of XGBoost.
$(OXONFAIR)/installed:
	$(PYTHON) -m venv $(OXONFAIR)
	$(OXONFAIR)/bin/python -m pip install --quiet oxonfair==0.3
	touch $@

bench: install $(PEER)/installed $(OXONFAIR)/installed
	$(BENCH) benchmarks/data_needed.py --data-dir $(DATA)
	$(BENCH) benchmarks/thomas2019.py --data-dir $(DATA)
	$(BIN)/python -m pip install --quiet torch && $(BENCH) benchmarks/network.py --data-dir $(DATA)
	$(BENCH) benchmarks/hedged.py --data-dir $(DATA)
	$(BENCH) benchmarks/regression.py --data-dir $(DATA)
	$(BENCH) benchmarks/intervals.py
	$(BENCH) benchmarks/alerts.py
	$(BENCH) benchmarks/audits.py --data-dir $(DATA)
	$(BENCH) benchmarks/monitor.py
	$(BENCH) benchmarks/accuracy.py --data-dir $(DATA)
	$(BENCH) benchmarks/extensions.py --data-dir $(DATA)
	$(BENCH) benchmarks/validity.py --data-dir $(DATA)
	$(BENCH) benchmarks/given_model.py --data-dir $(DATA)
	$(BENCH) benchmarks/adjusters.py --data-dir $(DATA) --peer-python $(OXONFAIR)/bin/python
	$(BENCH) benchmarks/speed.py --data-dir $(DATA) --peer-python $(PEER)/bin/python
	$(BENCH) benchmarks/scale.py --data-dir $(DATA)
	$(BENCH) benchmarks/growth.py
	$(BENCH) benchmarks/study_cost.py --data-dir $(DATA)
