PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv

# The training tests need PyTorch, whose default build for Linux brings several gigabytes of CUDA. The CPU build
# comes from conda-forge if micromamba is installed, and otherwise from PyTorch's own index.
MICROMAMBA ?= $(shell command -v micromamba)
DEV := $(if $(MICROMAMBA),build/dev,.venv)
INSTALL := $(DEV)/bin/uv pip install --quiet --python $(DEV)/bin/python $(if $(MICROMAMBA),,--torch-backend cpu)

# A test generates an HTTP client. The generator pins an old Typer, so it gets an environment of its own.
TOOL := UV_TOOL_DIR=build/uv-tools UV_TOOL_BIN_DIR=$(DEV)/bin $(DEV)/bin/uv tool

# Stubs from an old compiler load in old and new runtimes alike.
PROTOC := $(DEV)/bin/uv tool run --quiet --python $(DEV)/bin/python --from grpcio-tools==1.71.2 --with mypy-protobuf==3.6.0 python -m grpc_tools.protoc
generate = $(PROTOC) -I proto --python_out=$(1) --mypy_out=quiet:$(1) proto/lookalike/v1/*.proto \
	&& $(PROTOC) -I proto --grpc_python_out=$(1) --mypy_grpc_out=quiet:$(1) proto/lookalike/v1/service.proto

.PHONY: demo test lint stubs check-stubs check-wheels bench

demo: .venv/.demo
	$(BIN)/python examples/demo.py --out demo $(if $(PHOTOS),--photos "$(PHOTOS)")

test: lint check-stubs
	rm -rf build/coverage
	$(DEV)/bin/coverage run -m pytest --numprocesses logical --maxprocesses 4 --dist loadfile --durations 25
	$(DEV)/bin/coverage combine --quiet
	$(DEV)/bin/coverage report

lint: $(DEV)/.dev
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

# Some hours on two cores, and 30 GB of disk. It needs LOOKALIKE_DATA, Node.js and Chromium.
BENCHMARKS := \
	ranking.default ranking.sheets ranking.features ranking.words ranking.palette ranking.description ranking.search_box \
	ranking.best ranking.objects search.parts ranking.tune ranking.evaluate ranking.each_object \
	search.drift search.scale search.own_vectors search.peers search.live search.milvus \
	building.builds building.decoding building.importing building.sending building.cluster building.watching \
	serving.whole_job serving.load serving.memory serving.web serving.interfaces serving.soak \
	framing.scene framing.crops framing.collages \
	masks.people masks.subjects masks.matting \
	copies.duplicates copies.scale copies.match \
	relations.detection text.reading

bench: $(DEV)/.bench
	mkdir -p build && : > build/figures.md
	for name in $(BENCHMARKS); do echo $$name; $(DEV)/bin/python -m benchmarks.$$name >> build/figures.md || exit; done
	@echo 'The figures are in build/figures.md.'

stubs: $(DEV)/bin/uv
	$(call generate,api)

check-stubs: $(DEV)/bin/uv
	rm -rf build/stubs && mkdir -p build/stubs
	$(call generate,build/stubs)
	diff -r -x values.py -x '__*' build/stubs/lookalike/v1 api/lookalike/v1 \
		|| { echo 'The stubs are stale: run make stubs.'; exit 1; }

check-wheels: $(DEV)/bin/uv
	UV=$(DEV)/bin/uv .ci/wheels

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.demo: pyproject.toml | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --editable . --group demo
	touch $@

build/dev/bin/uv:
	$(MICROMAMBA) create --yes --quiet --prefix $(abspath build/dev) -c conda-forge \
		python=3.11 uv pytorch-cpu 'torchvision=*=cpu*'

$(DEV)/.dev: pyproject.toml | $(DEV)/bin/uv
	$(INSTALL) --editable '.[cluster,ml]' --group dev
	$(TOOL) install --quiet --force --python $(DEV)/bin/python openapi-python-client
	touch $@

# MediaPipe's needs clash with ours, so it gets an environment of its own.
$(DEV)/.bench: $(DEV)/.dev
	$(INSTALL) --compile-bytecode --group bench
	$(DEV)/bin/uv venv --quiet --allow-existing --python $(DEV)/bin/python build/mediapipe
	$(DEV)/bin/uv pip install --quiet --python build/mediapipe/bin/python mediapipe==0.10.21
	touch $@
