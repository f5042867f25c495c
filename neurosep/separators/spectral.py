"""The options of every separator that factorises a spectrogram."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neurosep.errors import InputError
from neurosep.options import option
from neurosep.separators.interface import WINDOW_SECONDS, Separator

if TYPE_CHECKING:
    from neurosep.dsp.spectrogram import Analysis


@dataclass(frozen=True)
class Spectral(Separator):
    family = "nmf"

    n_fft: int | None = option(
        None, f"STFT window.  [default: {WINDOW_SECONDS} s; paper: 1024]", int, within=(64, 2**17)
    )
    hop_length: int | None = option(
        None, "[default: a quarter window; paper: half]", int, within=(16, None)
    )
    save_factors: bool = option(False, "Also write W and H.", rendering_only=True)

    def window(self, rate: int) -> tuple[int, int]:
        n_fft = self.n_fft or super().window(rate)[0]
        hop = self.hop_length or self.default_hop(n_fft)
        if hop > n_fft // 2:
            raise InputError(f"the hop length must be at most half of the window's {n_fft} samples")
        return n_fft, hop

    def default_hop(self, n_fft: int) -> int:
        return n_fft // 4

    def analysis(self, rate: int) -> "Analysis":
        from neurosep.dsp.spectrogram import Analysis

        return Analysis(rate, *self.window(rate))

    def settings(self, rate: int | None) -> dict[str, Any]:
        settings = super().settings(rate)
        if rate:
            settings["n_fft"], settings["hop_length"] = self.window(rate)
        return settings
