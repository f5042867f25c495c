PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmarks

demo: $(VENV)/has-all
	$(BIN)/neurosep separate sample_data/talkers/mix.flac --side sample_data/talkers/h.npy --plot --overwrite -o separated/talker
	$(BIN)/neurosep separate sample_data/mix.wav --side sample_data/h.npy --plot --overwrite -o separated/flute
	$(BIN)/neurosep separate sample_data/mix.wav --side sample_data/h_strings.npy --overwrite -o separated/strings

test: $(VENV)/has-dev
	$(BIN)/pytest -n 2

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/has-dev
	$(BIN)/python -m benchmarks

$(VENV)/has-%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
