PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test quick lint docs benchmarks jack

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

# Any warning, such as a broken link, fails the build. Open site/index.html afterwards.
docs: $(VENV)/has-dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . site
	cp site/README.html site/index.html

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
