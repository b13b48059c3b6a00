"""A colour scale for a metric."""

from dataclasses import dataclass

# Lightness falls steadily, so the order survives greyscale and colour blindness.
BEST_TO_WORST = ((16, 52, 110), (22, 122, 158), (104, 190, 160), (247, 226, 140))


@dataclass(frozen=True)
class ColourScale:
    """Values beyond ``worst`` share its colour."""

    best: float
    worst: float

    def colour(self, value: float) -> str:
        share = (value / 2 - self.best / 2) / (self.worst / 2 - self.best / 2 or 1)
        position = max(0, min(share, 1)) * (len(BEST_TO_WORST) - 1)
        stop = min(int(position), len(BEST_TO_WORST) - 2)
        channels = zip(BEST_TO_WORST[stop], BEST_TO_WORST[stop + 1], strict=True)
        return "#" + "".join(f"{round(low + (high - low) * (position - stop)):02x}" for low, high in channels)

    @property
    def gradient(self) -> str:
        return f"linear-gradient(to right, {', '.join(f'rgb{stop}' for stop in BEST_TO_WORST)})"
