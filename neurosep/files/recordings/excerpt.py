"""Hold the values of the flags that choose a part of a recording."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Excerpt:
    """An Excerpt says which channels and which stretch of a recording make up a trial."""

    eeg_rate: float | None = None
    channels: str | None = None
    trigger: str | None = None
    occurrence: int | None = None
    onset: float | None = None
    duration: float | None = None
