"""What can be set, and each method's defaults."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from neurosep import limits
from neurosep.dsp.stft import fast_length
from neurosep.errors import InputError

_MOST_SOURCES = 8
_WINDOW_SECONDS = 0.14  # long enough to resolve the partials of bass notes


class Stage(IntEnum):
    """Each stage draws from its own random stream, so that fits do not depend on the side."""

    FIT = 0
    SPLIT = 1
    GROUP = 2
    SOLO = 3
    SIDE = 4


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
    switch_every: float | None = None  # mean seconds: infinite for never, or None to infer it

    @classmethod
    def choose(
        cls, rate: int, method: str | None = None, stems: int = 0, solos: int = 0, **given: Any
    ) -> Self:
        """The method's defaults at this sample rate, under whatever is given and is not None."""
        given = {name: value for name, value in given.items() if value is not None}
        method = "evidence" if method is None else method
        if method == "paper":
            n_fft = given.get("n_fft", 1024)
            defaults = cls(method, n_fft, n_fft // 2, 16, 2, 200, 400, delta=1e4, mu=10, beta=10)
            if given.setdefault("switch_every", np.inf) < np.inf:
                raise InputError("--method paper follows no switches; leave out --switch-every")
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
        if settings.switch_every is not None and not settings.switch_every >= 2:
            raise InputError("attention can switch every 2 seconds at the most, or never")
        known, kind = (stems, "stems") if stems else (solos, "solos")
        limits.check(kind, known)
        if known > given.get("sources", known):
            raise InputError(f"there are {known} {kind}, but --sources is {settings.sources}")
        # Whatever stems leave of the mixture is one source, however many it holds.
        sources = stems + (settings.sources > stems) if stems else max(settings.sources, solos)
        return replace(settings, sources=sources)

    def random(self, stage: Stage, *place: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stage, *place])
