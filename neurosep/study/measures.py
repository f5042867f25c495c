"""Define the measures that a study reports, and how each one is written."""

from typing import NamedTuple


class Measure(NamedTuple):
    """A Measure holds the title, the unit and the number of decimals of a reported quantity."""

    title: str
    unit: str = ""
    digits: int = 2

    @property
    def scale(self) -> int:
        """Return the factor by which values are multiplied for display: 100 for percentages."""
        return 100 if self.unit == "%" else 1

    @property
    def axis(self) -> str:
        """Return the label for a figure's axis, with the unit in brackets."""
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def figure(self, value: float) -> str:
        """Return the value as rounded text, without its unit."""
        return f"{value * self.scale:z.{self.digits}f}".replace("-", "−")

    def bound(self, value: float) -> str:
        """Return one end of an interval as text, with enough digits not to round to zero."""
        if value and abs(value * self.scale) <= 0.5 * 10**-self.digits:
            return f"{value * self.scale:.1g}".replace("-", "−")
        return self.figure(value)

    def amount(self, value: float) -> str:
        """Return the value as rounded text with its unit, as in `3.2 dB` or `85%`."""
        return self.figure(value) + {"": "", "%": "%"}.get(self.unit, f"\u00a0{self.unit}")


# A batch's primary measure is the first of these that it has. The first four need a reference.
OF_JOBS = {
    "si_sdr_improvement": Measure("SI-SDR improvement", "dB", 1),
    "right_source_won": Measure("Right source won", "%", 0),
    "stoi": Measure("STOI"),
    "estoi": Measure("Extended STOI"),
    "confidence": Measure("Confidence"),
    "significant": Measure("Jobs with p < 0.05", "%", 0),
}
# These are the scores of each mode of steering in a live session. The first is the primary one.
OF_SESSIONS = {
    "gain_db": Measure("Gain of the instructed source", "dB", 1),
    "accuracy": Measure("Accuracy", "%", 0),
    "switch_seconds": Measure("Time to follow a switch", "s", 1),
    "decoded_accuracy": Measure("Accuracy of the decoded EEG", "%", 0),
}
MEASURES = OF_JOBS | OF_SESSIONS
MEASURES |= {
    "balanced_gain_db": Measure("Gain, with all instructed sources counted alike", "dB", 1),
    "correlation": Measure("Correlation", digits=3),
    "advantage": Measure("Attended minus ignored correlation", digits=3),
}


def p_text(p: float) -> str:
    """Return a p-value as text with three decimals, or `< 0.001` if it is smaller than that."""
    if 0.0495 <= p < 0.05:  # A significant p-value must not be rounded up to 0.050.
        return "0.049"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
