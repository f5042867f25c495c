PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick lint benchmarks jack

demo: $(VENV)/has-all
	$(BIN)/neurosep separate sample_data/talkers/mix.flac --side sample_data/talkers/h.npy --plot --overwrite -o separated/talker
	$(BIN)/neurosep separate sample_data/mix.wav --side sample_data/h.npy --plot --overwrite -o separated/flute
	$(BIN)/neurosep separate sample_data/mix.wav --side sample_data/h_strings.npy --overwrite -o separated/strings

test: $(VENV)/has-dev jack
	$(BIN)/pytest -n 2

quick: $(VENV)/has-dev
	$(BIN)/pytest -n 2 -m "not slow"

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(VENV)/has-dev jack
	$(BIN)/python -m benchmarks

# JACK's dummy device stands in for a sound card. Where it cannot be installed, those tests skip.
jack:
	@$(PYTHON) -c 'import ctypes.util as c, shutil; exit(not (shutil.which("jackd") and c.find_library("portaudio")))' \
	|| { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends jackd2 libportaudio2 >/dev/null; } \
	|| echo "To test with a sound device too, install JACK and PortAudio (Debian: jackd2 libportaudio2)."

$(VENV)/has-%: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
