"""Declare the options that all the separators that factorise a spectrogram share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neurosep.errors import InputError
from neurosep.options import option
from neurosep.separators.interface import WINDOW_SECONDS, Separator

if TYPE_CHECKING:
    from neurosep.dsp.spectrogram import Analysis


@dataclass(frozen=True)
class Spectral(Separator):
    """A Spectral separator factorises a spectrogram, whose window and hop the user may set."""

    family = "nmf"

    n_fft: int | None = option(
        None,
        "Set the length of the STFT window, in samples. A longer window resolves low notes "
        "better, and a shorter one follows fast changes better.  [default: about "
        f"{WINDOW_SECONDS} s, or 1024 samples with the paper's method]",
        int,
        within=(64, 2**17),
    )
    hop_length: int | None = option(
        None,
        "Set the step from one STFT frame to the next, in samples, up to half of the window. A "
        "shorter step gives finer timing, and takes longer.  [default: a quarter of the window, "
        "or half of it with the paper's method]",
        int,
        within=(16, None),
    )
    save_factors: bool = option(
        False,
        "Also write NMF's spectra (W) and activations (H) to factors.npz, so that you can "
        "inspect the components.",
        rendering_only=True,
    )

    def window(self, rate: int) -> tuple[int, int]:
        """Return the STFT's window length and hop length in samples, at `rate` Hz.

        Raise InputError if the hop is longer than half of the window.
        """
        n_fft = self.n_fft or super().window(rate)[0]
        hop = self.hop_length or self.default_hop(n_fft)
        if hop > n_fft // 2:
            raise InputError(
                f"The hop length must be at most half of the window's {n_fft} samples. Give a "
                "shorter hop or a longer window."
            )
        return n_fft, hop

    def default_hop(self, n_fft: int) -> int:
        """Return the hop length in samples to use if the user gives none."""
        return n_fft // 4

    def analysis(self, rate: int) -> "Analysis":
        """Return the analysis that turns audio at `rate` Hz into the spectrogram."""
        from neurosep.dsp.spectrogram import Analysis

        return Analysis(rate, *self.window(rate))

    def settings(self, rate: int | None) -> dict[str, Any]:
        """Return the options' values, with the actual window and hop if the rate is known."""
        settings = super().settings(rate)
        if rate:
            settings["n_fft"], settings["hop_length"] = self.window(rate)
        return settings
