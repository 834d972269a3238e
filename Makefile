# Every target sets up .venv first, with only what it needs.
PYTHON ?= python3
BIN := $(abspath .venv/bin)
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint benchmarks clean

demo: .venv/has-dapgc
	mkdir -p build/demo
	cd build/demo && dapgc train ../../examples/penguins.csv -o penguins
	cd build/demo && dapgc emit penguins --lang c
	cd build/demo && dapgc verify penguins --data ../../examples/penguins.csv
	cd build/demo && $(CC) -std=c99 -O2 -I. ../../examples/host/main.c penguins.c -o classify
	build/demo/classify

test: .venv/has-test
	$(BIN)/python -m compileall -q dapgc runtime  # for the many processes that tests start
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

lint: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make benchmarks DATA=folder [ARGS="--full accuracy scores.small"] [BASELINE_PYTHON=other/bin/python]
benchmarks: .venv/has-bench
	$(BIN)/python -m benchmarks $(DATA) $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info

.venv/has-dapgc: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-dapgc
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
