"""Tell a shaken picture from a defocused one."""

import cv2
import numpy as np

from lfrig.decode.sensor.frame import Frame

SHAKE_RATIO = 1.7


def shake_px(frame: Frame) -> float:
    """The length of a one-way smear in sensor pixels, or 0. Defocus blurs all directions alike; shake does not."""
    green = frame.planes[int(np.argmax(frame.channels == frame.channels.max() // 2))]
    side = min(192, *green.shape)
    coarse = cv2.resize(green, (green.shape[1] // side * 8, green.shape[0] // side * 8), interpolation=cv2.INTER_AREA)
    busy = coarse.reshape(-1, 8, coarse.shape[1] // 8, 8).std((1, 3))
    rows, columns = np.unravel_index(np.argsort(busy, None)[-12:], busy.shape)
    widths: list[list[float]] = [[] for _ in range(6)]
    for tile in (
        green[y * side : (y + 1) * side, x * side : (x + 1) * side] for y, x in zip(rows, columns, strict=True)
    ):
        fine, broad = (np.stack(np.gradient(cv2.GaussianBlur(tile, (0, 0), sigma))) for sigma in (1.2, 3.0))
        strength, sharp = np.hypot(*broad), np.hypot(*fine)
        edge = (strength > 0.4 * strength.max()) & (sharp >= cv2.dilate(sharp, np.ones((3, 3))) * 0.97)
        # An edge of width w has slopes in the ratio sqrt((w^2 + 3^2) / (w^2 + 1.2^2)) under the two blurs.
        ratio = np.maximum(sharp[edge] / np.maximum(strength[edge], 1e-9), 1.01) ** 2
        sector = np.round(np.arctan2(*fine[:, edge]) / np.pi * 6).astype(int) % 6
        for k, found in enumerate(widths):
            found += np.sqrt(np.maximum((9 - 1.44 * ratio) / (ratio - 1), 0))[sector == k].tolist()
    typical = [float(np.median(found)) for found in widths if len(found) >= 60]
    if len(typical) < 4 or max(typical) < SHAKE_RATIO * max(min(typical), 1.0):
        return 0.0
    return float(np.sqrt(12 * (max(typical) ** 2 - min(typical) ** 2)) * frame.step)
