"""What can be set, and each method's defaults."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from neurosep import limits
from neurosep.audio.stft import fast_length
from neurosep.errors import InputError

_MOST_SOURCES = 8
_WINDOW_SECONDS = 0.14  # long enough to resolve the partials of bass notes


class Stage(IntEnum):
    """Each stage draws from its own random stream, so that fits do not depend on the side."""

    FIT = 0
    SPLIT = 1
    GROUP = 2


@dataclass(frozen=True)
class Settings:
    method: str
    n_fft: int
    hop_length: int
    components: int = 16  # for each source
    sources: int = 2
    iterations: int = 100
    contrastive_iterations: int = 50
    delta: float = 0.003  # relative to the divergence's gradient; the paper's is absolute
    mu: float = 0.0
    beta: float = 0.0
    seed: int = 0
    separator: str = "auto"  # as asked for

    @classmethod
    def choose(cls, rate: int, method: str | None = None, stems: int = 0, **given: Any) -> Self:
        """The method's defaults at this sample rate, under whatever is given and is not None."""
        given = {name: value for name, value in given.items() if value is not None}
        method = "evidence" if method is None else method
        if method == "paper":
            n_fft = given.get("n_fft", 1024)
            defaults = cls(method, n_fft, n_fft // 2, 16, 2, 200, 400, delta=1e4, mu=10, beta=10)
        elif method == "evidence":
            n_fft = given.get("n_fft", fast_length(_WINDOW_SECONDS * rate))
            defaults = cls(method, n_fft, n_fft // 4)
        else:
            raise InputError(f"the method is 'evidence' or 'paper', not {method!r}")
        settings = replace(defaults, **given)
        if settings.hop_length > n_fft // 2:
            raise InputError(f"the hop length must be at most half of the window's {n_fft} samples")
        if settings.sources not in range(2, _MOST_SOURCES + 1):
            raise InputError(f"the number of sources is from 2 to {_MOST_SOURCES}")
        if stems > given.get("sources", stems):
            raise InputError(f"there are {stems} stems, but --sources is {settings.sources}")
        if stems:  # whatever they leave of the mixture counts as one more source, if any is missing
            limits.check("stems", stems)
            settings = replace(settings, sources=stems + (settings.sources > stems))
        return settings

    @property
    def fit_sizes(self) -> list[int]:
        """K for each fit. Fits of different sizes make different mistakes, which average out."""
        shares = [1.0] if self.method == "paper" else [1.0, 0.75, 1.25, 1.0]
        return [
            max(self.sources, round(share * self.components * self.sources)) for share in shares
        ]

    def random(self, stage: Stage, *place: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stage, *place])
