UV := .tools/uv
BIN := .venv/bin
COMPILED := .venv/kernels-compiled
BENCHMARK_VENV := .tools/benchmark-venv
DETECTOR_STAGES := out/detector
PHOTOGRAPHS ?= ../shared/data
NODE_CLIENT := tests/opcua/node

.PHONY: demo install dev test lint wheel-check benchmark detector

demo: install
	@$(BIN)/cellctl demo $(ARGS)

install: $(UV)
	@$(UV) sync --frozen --inexact --no-dev
	@$(MAKE) -s $(COMPILED)

dev: $(UV)
	$(UV) sync --frozen --inexact --all-extras

test: dev $(NODE_CLIENT)/node_modules
	scripts/install_test_packages.sh
	@$(MAKE) -s $(COMPILED)
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: install
	scripts/check_wheel.sh

# The system's Python comes first, as for the service: one built without optimisation is slower.
benchmark: $(UV)
	@PATH=/usr/bin:$$PATH UV_PROJECT_ENVIRONMENT=$(BENCHMARK_VENV) $(UV) sync --frozen --no-dev --group benchmark --extra train \
	    --no-install-package opencv-python-headless
	@$(BENCHMARK_VENV)/bin/python scripts/compile_kernels.py
	@$(BENCHMARK_VENV)/bin/python -m benchmarks $(ARGS)

TRAIN = $(BIN)/cellctl train detector --public-photographs "$(PHOTOGRAPHS)"

detector: $(DETECTOR_STAGES)/second.tflite
	$(TRAIN) --start $< --steps 84000 --batch 128 --seed 2 --out cellctl/models/detector.tflite

$(DETECTOR_STAGES)/second.tflite: $(DETECTOR_STAGES)/first.tflite
	$(TRAIN) --start $< --steps 14000 --seed 1 --out $@

$(DETECTOR_STAGES)/first.tflite: | dev
	$(TRAIN) --from-nothing --out $@

$(COMPILED): uv.lock $(shell find cellctl/referencing cellctl/forming -name '*.py')
	$(BIN)/python scripts/compile_kernels.py
	touch $@

$(UV):
	python3 scripts/fetch_uv.py $@

$(NODE_CLIENT)/node_modules: $(NODE_CLIENT)/package-lock.json
	scripts/install_test_packages.sh
	cd $(NODE_CLIENT) && npm ci --ignore-scripts --no-audit --no-fund
