"""LFToolbox's ESLF: one picture with a square of pixels for each lenslet, and a .json that gives its size."""

import json
from pathlib import Path

import cv2
import numpy as np

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.support.arrays import linear_to_display
from lfrig.decode.support.files import write_bytes, write_text

ILLUM_VIEWS = 14  # LFToolbox's default, for an ESLF with no .json beside it
OPAQUE = 65535


def stated_grid(path: Path) -> tuple[int, int] | None:
    """The rows and columns of views that the .json beside it gives."""
    sidecar = Path(f"{path}.json")
    if not sidecar.is_file():
        return None
    try:
        rows, columns = map(int, json.loads(sidecar.read_bytes())["DecodeOptions"]["LFSize"][:2])
    except (ValueError, KeyError, TypeError) as error:
        raise RigError(f"{sidecar}: has no DecodeOptions.LFSize. Mend it, or remove it.") from error
    return rows, columns


def toolbox_call(path: Path) -> str:
    """LFReadESLF does not read the .json, and assumes 14x14 views."""
    rows, columns = stated_grid(path) or (ILLUM_VIEWS, ILLUM_VIEWS)
    quoted = str(path).replace("'", "''")
    return f"LF = LFReadESLF('{quoted}', [{rows} {columns}]);"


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
