"""Pull the source that a listener attends to out of an audio mixture.

Only the names in `__all__` are public. They load on first use, so that `--help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurosep.live.engine import Live
    from neurosep.nmf.contrastive import contrastive_nmf
    from neurosep.pipelines.cluster import cluster
    from neurosep.pipelines.decoder import Decoder
    from neurosep.pipelines.gaussian_mixture import GaussianMixture
    from neurosep.pipelines.separate import separate
    from neurosep.pipelines.test import test
    from neurosep.pipelines.trf import trf

__version__ = "1.3.0"
__all__ = [
    "Decoder",
    "GaussianMixture",
    "Live",
    "cluster",
    "contrastive_nmf",
    "separate",
    "test",
    "trf",
]

_HOMES = {
    "Decoder": "pipelines.decoder",
    "GaussianMixture": "pipelines.gaussian_mixture",
    "Live": "live.engine",
    "contrastive_nmf": "nmf.contrastive",
    **{name: f"pipelines.{name}" for name in ("cluster", "separate", "test", "trf")},
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neurosep' has no attribute {name!r}")
    return getattr(import_module(f"neurosep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
