PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo study test bench gpu

install: .venv/installed

demo: .venv/installed
	$(BIN)/python train_speaker_embeddings.py hparams/ecapa_c1024.yaml

study: .venv/installed
	$(BIN)/samevoice study hparams/study_demo.yaml

test: .venv/installed-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

bench: .venv/installed-extras
	$(BIN)/python -m benchmarks

gpu: .venv/installed-extras
	$(BIN)/python -m benchmarks --gpu

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -r requirements.txt
	touch $@

.venv/installed-extras: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[onnx,dev]'
	touch $@ .venv/installed
