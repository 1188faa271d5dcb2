PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
IMAGE ?= trimtab:$(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
DIST ?= dist
# Yours if you have one, and otherwise the one that the tests use.
HELM ?= $(shell command -v helm || $(BIN)/python -c 'import asyncio; from trimtab_lab.programs import PACKAGING, provide; print(asyncio.run(provide(PACKAGING)) / "helm")')

# The tests start Python hundreds of times, and it should compile each module once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo demo-pipeline test server-tests fault-test unit faults soak lint format schemas constraints image dist

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Trimtab needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/trimtab demo

demo-pipeline: $(READY)
	$(BIN)/trimtab demo --pipeline

# One after another. Linux shares the CPU by session, and each of the lab's processes has its own,
# so tests that ran beside them would starve. And a unit test's long computation would stall the
# simulated nodes that share its event loop.
test: $(READY)
	$(MAKE) --jobs 1 --keep-going --no-print-directory unit fault-test server-tests

# These mostly wait, so more workers than cores pays. Each worker starts its own lab, whose
# programs spend less CPU on one thread each.
server-tests: $(READY)
	GOMAXPROCS=1 $(BIN)/pytest -q -n 4 --dist loadgroup -m "servers and not faults"

fault-test: $(READY)
	GOMAXPROCS=1 $(BIN)/pytest -q -m faults tests/benchmarks

unit: $(READY)
	$(BIN)/pytest -q -n 2 -m "not servers"

faults: $(READY)
	$(BIN)/python -m benchmarks.faults

soak: $(READY)
	$(BIN)/python -m benchmarks.soak

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

schemas: $(READY)
	$(BIN)/python -m trimtab.messages.schemas docs/schemas
	for service in quota cronhpa; do \
	  cp lib/trimtab/custom_resources/crds/$$service.yaml charts/trimtab/charts/$$service/crds/; \
	done

dist: $(READY)
	rm -f $(DIST)/trimtab-*.whl $(DIST)/trimtab-*.tgz
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(DIST) .
	$(HELM) package charts/trimtab --destination $(DIST)

image:
	docker build --tag $(IMAGE) .

# Pin the versions that are installed now.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt
