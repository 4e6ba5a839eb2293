PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv

# Stubs from an old compiler load in old and new runtimes alike.
PROTOC := $(UV) tool run --quiet --python $(BIN)/python --from grpcio-tools==1.71.2 --with mypy-protobuf==3.6.0 python -m grpc_tools.protoc
generate = $(PROTOC) -I proto --python_out=$(1) --mypy_out=quiet:$(1) proto/lookalike/v1/*.proto \
	&& $(PROTOC) -I proto --grpc_python_out=$(1) --mypy_grpc_out=quiet:$(1) proto/lookalike/v1/service.proto

.PHONY: demo test lint stubs check-stubs bench

demo: .venv/.demo
	$(BIN)/python examples/demo.py --out demo $(if $(PHOTOS),--photos "$(PHOTOS)")

test: lint check-stubs
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Some hours on two cores, and 30 GB of disk. It needs LOOKALIKE_DATA, Node.js and Chromium.
BENCHMARKS := ranking ranking_sheets drift builds decoding importing scale scale_vectors peers whole_job serving memory live cluster scene crops \
	portraits portraits_subject collages features features_words features_palette description duplicates \
	duplicates_scale match relations web interfaces soak

bench: .venv/.bench
	mkdir -p build && : > build/figures.md
	for name in $(BENCHMARKS); do echo $$name; $(BIN)/python -m benchmarks.$$name >> build/figures.md || exit; done
	@echo 'The figures are in build/figures.md.'

stubs: $(UV)
	$(call generate,proto)

check-stubs: $(UV)
	rm -rf build/stubs && mkdir -p build/stubs
	$(call generate,build/stubs)
	diff -r -x '*.proto' -x '__*' build/stubs/lookalike/v1 proto/lookalike/v1 \
		|| { echo 'The stubs are stale: run make stubs.'; exit 1; }

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.demo: pyproject.toml | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --editable . --group demo
	touch $@

.venv/.dev: pyproject.toml | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --editable '.[cluster,ml]' --group dev
	touch $@

# MediaPipe's needs clash with ours, so it gets an environment of its own.
.venv/.bench: .venv/.dev
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --group bench
	$(UV) venv --quiet --allow-existing --python $(BIN)/python build/mediapipe
	$(UV) pip install --quiet --python build/mediapipe/bin/python mediapipe==0.10.21
	touch $@
