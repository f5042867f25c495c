"""Put numbers and lists into a sentence."""

from collections.abc import Iterable, Sequence


def span(values: Iterable[float]) -> str:
    """Return the one value, or the range of the values, as in `between 1 and 10`."""
    low, *_, high = sorted(2 * list(values))
    return f"{low:g}" if low == high else f"between {low:g} and {high:g}"


def either(values: Iterable[object]) -> str:
    """Return the distinct values, as in `1, 3 or 10`."""
    texts = (f"{value:g}" if isinstance(value, float) else str(value) for value in values)
    return joined(list(dict.fromkeys(texts)), "or")


def joined(texts: Sequence[str], word: str) -> str:
    """Join texts with commas, and with this word before the last, as in `a, b and c`."""
    *most, last = texts
    return f"{', '.join(most)} {word} {last}" if most else last


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return the number with its noun, as in `1 trial` or `2,000 trials`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"
