"""LFToolbox's ESLF: one picture with a square of pixels for each lenslet, and a .json that gives its size."""

import json
from pathlib import Path

import cv2
import numpy as np
from einops import rearrange

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.sensor.images import bits_of, display_to_linear, read_image
from lfrig.decode.support.arrays import linear_to_display
from lfrig.decode.support.files import write_bytes, write_text

ILLUM_VIEWS = 14  # LFToolbox's default, for an ESLF with no .json beside it
DIMMEST_VALID = 0.4  # of the brightest view; those outside the pupil are dark
OPAQUE = 65535


def read_eslf(path: Path) -> tuple[LightField, int]:
    """The light field, and its bits per channel."""
    if "eslf" not in path.name.lower():
        raise RigError(
            f"{path}: is a picture, not a light field. Run `rig decode` on a lenslet frame; name an ESLF *.eslf.png."
        )
    image = read_image(path)
    sidecar = Path(f"{path}.json")
    rows = columns = ILLUM_VIEWS
    if sidecar.is_file():
        try:
            rows, columns = map(int, json.loads(sidecar.read_bytes())["DecodeOptions"]["LFSize"][:2])
        except (ValueError, KeyError, TypeError) as error:
            raise RigError(f"{sidecar}: has no DecodeOptions.LFSize. Mend it, or remove it for 14x14 views.") from error
    if min(rows, columns) < 1 or len(image) % rows or image.shape[1] % columns:
        raise RigError(
            f"{path}: does not divide into {rows}x{columns} views. Give DecodeOptions.LFSize in {sidecar.name}."
        )
    views = rearrange(display_to_linear(image), "(h v) (w u) c -> v u h w c", v=rows, u=columns)
    brightness = views.mean((2, 3, 4))
    return LightField(np.ascontiguousarray(views), brightness >= DIMMEST_VALID * brightness.max()), bits_of(image)


def write_eslf(path: Path, lf: LightField) -> None:
    """Alpha marks the valid views."""
    rows, columns, height, width, _ = lf.views.shape
    bgra = np.zeros((height, rows, width, columns, 4), np.uint16)
    for row, column in np.argwhere(lf.valid_views):
        bgra[:, row, :, column, :3] = linear_to_display(lf.views[row, column], 16)[..., ::-1]
        bgra[:, row, :, column, 3] = OPAQUE
    write_bytes(path, bytes(cv2.imencode(".png", bgra.reshape(height * rows, width * columns, 4))[1]))
    sidecar = {"DecodeOptions": {"LFSize": [rows, columns, height, width, 4]}, "lfrig": lf.provenance.describe()}
    write_text(Path(f"{path}.json"), json.dumps(sidecar, indent=2))
