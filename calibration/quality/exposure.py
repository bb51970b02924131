"""How well a frame is exposed."""

import numpy as np

from lfrig.decode.sensor.frame import Frame


def clipped_share(frame: Frame) -> float:
    """Of the worst colour's pixels."""
    return float((frame.planes[:, ::7, ::3] >= frame.clip_level).mean((1, 2)).max())


def highlight_level(frame: Frame) -> float:
    """The brightest colour's level, as a share of saturation. In a lenslet frame these are micro-image peaks."""
    return float(np.quantile(frame.planes[:, ::11, ::7], 0.998, axis=(1, 2)).max() / frame.clip_level)


def histogram(frame: Frame, bins: int = 32) -> list[int]:
    counts, _ = np.histogram(np.sqrt(np.clip(frame.planes[:, ::7, ::7].max(0) / frame.clip_level, 0, 1)), bins, (0, 1))
    return [int(count) for count in np.ceil(100 * counts / counts.max())]
