VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

MINUTES ?= 25
TEXTURES ?= textures
RUNS ?= gpu-runs

.PHONY: demo test lint gpu gpu-all

demo: .venv/installed
	$(BIN)/rig demo

# Three, because the tests of the cameras and the console spend much of their time waiting.
test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Works for MINUTES, then stops. Run it again to go on: each step is done once, and a training run resumes.
gpu: .venv/installed
	@timeout $(MINUTES)m $(MAKE) gpu-all || { [ $$? = 124 ] && echo "Time is up. Run make gpu again to go on."; }

WEIGHTS := restorer warp hlfssr-x2 mpvr-x2 mpvr-x4 label-free paper
gpu-all: $(RUNS)/doctor.txt $(RUNS)/tests.txt $(RUNS)/speed.txt $(WEIGHTS:%=$(RUNS)/%.safetensors)
	@echo "All runs are finished, in $(RUNS)."

$(RUNS)/doctor.txt: RUN = $(BIN)/rig doctor --gpu
$(RUNS)/tests.txt: RUN = $(BIN)/pytest tests/sr/test_cuda.py
$(RUNS)/speed.txt: RUN = $(BIN)/python benchmarks/restoration.py speed
$(RUNS)/%.txt:
	mkdir -p "$(RUNS)"
	$(RUN) > "$@.partial" || { cat "$@.partial"; exit 1; }
	mv "$@.partial" "$@" && cat "$@"

$(RUNS)/restorer.safetensors: HOW = --model restorer --patch 44 --rate 1e-3 --steps 40000
$(RUNS)/warp.safetensors: HOW = --model warp --batch 32 --rate 1e-3 --rig-share 0.35 --steps 20000
$(RUNS)/hlfssr-x2.safetensors: HOW = --model hlfssr --rig-share 0.35 --steps 20000
$(RUNS)/mpvr-x2.safetensors: HOW = --model mpvr --loss log-mse --channels 64 --scale 2 --rig-share 0.1 --steps 60000
$(RUNS)/mpvr-x4.safetensors: HOW = --model mpvr --loss log-mse --channels 64 --scale 4 --rig-share 0.1 --steps 60000
$(RUNS)/label-free.safetensors: HOW = --start scratch --recipe stable --rig-share 0 --steps 30000
$(RUNS)/paper.safetensors: HOW = --start scratch --recipe paper --rig-share 0 --steps 30000
$(RUNS)/%.safetensors:
	$(BIN)/rig train --rendered --textures "$(TEXTURES)" --device cuda --cuda-graphs $(HOW) -o "$@"

# An environment of another Python's is replaced.
$(BIN)/python$(VERSION):
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python$(VERSION)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
