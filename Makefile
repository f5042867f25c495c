PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks

demo: .venv/has-all
	$(BIN)/neurosep separate sample_data/talkers/mix.flac --side sample_data/talkers/h.npy --plot --overwrite -o separated/talker
	$(BIN)/neurosep separate sample_data/mix.wav --side sample_data/h.npy --plot --overwrite -o separated/flute
	$(BIN)/neurosep separate sample_data/mix.wav --side sample_data/h_strings.npy --overwrite -o separated/strings

test: .venv/has-dev
	$(BIN)/pytest -n 2

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: .venv/has-dev
	$(BIN)/python -m benchmarks

.venv/has-%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
