"""Pull the source that a listener attends to out of an audio mixture.

Only the names in `__all__` are public. They load on first use, so that `--help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurosep.api import separate
    from neurosep.clustering.estimator import GaussianMixture
    from neurosep.decoder import Decoder
    from neurosep.live.engine import Live
    from neurosep.nmf.contrastive import contrastive_nmf

__version__ = "1.3.0"
__all__ = ["Decoder", "GaussianMixture", "Live", "contrastive_nmf", "separate"]

_HOMES = {
    "Decoder": "decoder",
    "GaussianMixture": "clustering.estimator",
    "Live": "live.engine",
    "contrastive_nmf": "nmf.contrastive",
    "separate": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neurosep' has no attribute {name!r}")
    return getattr(import_module(f"neurosep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
