"""Check for the libraries that only an optional extra installs."""

from importlib.util import find_spec

from neurosep.files.inputs import FileError

_MODULES = {"plot": "matplotlib", "eeg": "mne", "live": "pylsl", "distributed": "distributed"}


def require_extra(extra: str, purpose: str, module: str | None = None) -> None:
    """Raise FileError, with the pip command to run, unless an optional extra is installed.

    `purpose` completes the words "is needed for", as in "--plot". `module` names a further module
    to look for, besides the extra's main one.
    """
    if find_spec(_MODULES[extra]) is None or (module and find_spec(module) is None):
        raise FileError(
            f'An optional extra is needed for {purpose}. Run `pip install "neurosep[{extra}]"` to '
            "install it."
        )
