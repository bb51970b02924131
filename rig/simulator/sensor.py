"""A 90D's sensor: shading, noise and clipping, written as a losslessly compressed Bayer DNG."""

import io
from datetime import datetime
from fractions import Fraction

import cv2
import numpy as np
import tifffile

from lfrig.decode.support.arrays import Array
from lfrig.rig.simulator.hr_arm import hr_light
from lfrig.rig.simulator.lf_arm import lf_light
from lfrig.rig.simulator.model import SENSOR_FROM_SRGB, Arm, RigModel
from lfrig.rig.workspace.config import SIMULATED_MODEL
from lfrig.sr.scenes.shapes import Scene

BLACK, WHITE = 512, 13036  # as its files declare them
CLIP = 16376  # where it really clips at ISO 100
ELECTRONS_PER_COUNT, READ_NOISE_COUNTS = 1.9, 2.5  # at ISO 100
FULL_SCALE_S = 0.3  # a perfect white just reaches WHITE in the lf arm in this time, at ISO 100
USUAL_SHUTTER_S = {"lf": 1 / 4, "hr": 1 / 2}
XYZ_TO_SRGB = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])


def shoot(
    rig: RigModel,
    name: str,
    scene: Scene,
    shutter_s: float | None = None,
    iso: int = 100,
    seed: int = 0,
    taken: datetime | None = None,
) -> bytes:
    """The DNG that the arm called `name` records. `seed` varies the noise."""
    arm: Arm = getattr(rig, name)
    shutter_s = shutter_s or USUAL_SHUTTER_S[name]
    light = lf_light(rig, scene) if name == "lf" else hr_light(rig, scene)
    flaws = np.random.default_rng([rig.seed, name == "lf"])  # the same in every shot
    gain = iso / 100
    counts = light * _shading(arm, flaws)
    counts *= np.float32(arm.transmission * shutter_s * gain / FULL_SCALE_S * (WHITE - BLACK))
    hot = flaws.integers(counts.shape, size=(arm.hot_pixels, 2))
    counts[tuple(hot.T)] += flaws.uniform(0.3, 4, len(hot)) * shutter_s * gain * (WHITE - BLACK)

    sigma = np.sqrt(np.maximum(counts, 0) * np.float32(gain / ELECTRONS_PER_COUNT) + READ_NOISE_COUNTS**2 * gain)
    sigma *= np.float32(rig.noise)
    chance = np.random.default_rng([seed, name == "lf", 3])
    counts += sigma * chance.standard_normal(counts.shape, np.float32)
    mosaic = np.clip(counts + (BLACK + 0.5), 0, CLIP).astype(np.uint16)
    # The body measures its black level for each shot, and rounds it either way.
    declared_black = BLACK - int(chance.integers(2))
    return to_dng(mosaic, arm.pattern, shutter_s, iso, taken or datetime.now(), declared_black)


def _shading(arm: Arm, rng: np.random.Generator) -> Array:
    """(H, W): vignetting, and the soft shadows of dust on the sensor's cover."""
    width, height = arm.file_size
    x, y = np.meshgrid(*((np.arange(n // 4) + 0.5) * n / (n // 4) - n / 2 for n in (width, height)), sparse=True)
    shading = 1 - arm.vignetting * (x * x + y * y) / (width**2 + height**2) * 4
    for across, down, size, depth in rng.uniform((-0.5, -0.5, 8, 0.15), (0.5, 0.5, 24, 0.6), (arm.dust, 4)):
        shading *= 1 - depth * np.exp(-(((x - across * width) / size) ** 2)) * np.exp(
            -(((y - down * height) / size) ** 2)
        )
    return np.asarray(cv2.resize(shading.astype(np.float32), (width, height)))


def to_dng(mosaic: Array, pattern: str, shutter_s: float, iso: int, taken: datetime, black: int = BLACK) -> bytes:
    def rationals(values: Array) -> list[int]:
        return [n for value in values.ravel() for n in (round(value * 10000), 10000)]

    tags = [
        (271, "s", 0, "lfrig"),
        (272, "s", 0, SIMULATED_MODEL),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, ["RGB".index(colour) for colour in pattern]),
        (33434, "2I", 1, Fraction(shutter_s).limit_denominator(16000).as_integer_ratio()),
        (34855, "H", 1, iso),
        (36867, "s", 0, f"{taken:%Y:%m:%d %H:%M:%S}"),
        (37521, "s", 0, f"{taken.microsecond // 10000:02}"),
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50708, "s", 0, SIMULATED_MODEL),
        (50714, "H", 1, black),
        (50717, "H", 1, WHITE),
        (50721, "2i", 9, rationals(SENSOR_FROM_SRGB @ XYZ_TO_SRGB)),  # ColorMatrix1
        (50728, "2I", 3, rationals(SENSOR_FROM_SRGB.sum(1))),  # AsShotNeutral
        (50778, "H", 1, 21),  # under D65
    ]
    tile_px = 256 if min(mosaic.shape) > 256 else 16  # LibRaw misreads a picture that is smaller than its tile
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        mosaic,
        photometric="cfa",
        subfiletype=0,
        metadata=None,
        extratags=[(*tag, True) for tag in tags],
        compression="jpeg",
        compressionargs={"lossless": True, "bitspersample": 16},
        tile=(tile_px, tile_px),
    )
    return file.getvalue()
