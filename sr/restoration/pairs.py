"""Restore a rig's pair for a model."""

from contextlib import suppress
from copy import deepcopy

import torch

from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.support.arrays import Array
from lfrig.sr.models import Model
from lfrig.sr.networks.restorer import Restorer
from lfrig.sr.restoration.evidence import Measurements
from lfrig.sr.restoration.restored import Restoration, restored

SCALES = (2, 4, 8)
FEWEST_VIEWS = 3  # across
USUAL_FALLBACK = 0.1  # sound shots have less, at deep edges and highlights


def is_restorable(lf: LightField) -> bool:
    """Whether these are a pair's own views, and enough of them. Only a pair says what its hr arm was like."""
    made = lf.provenance
    if not (made.lenslets and made.hr_arm) or made.enlargement or min(lf.valid_views.shape) < FEWEST_VIEWS:
        return False
    return bool(lf.select(FEWEST_VIEWS).valid_views.all())


def restore(lf: LightField, hr: Array, model: Model) -> Restoration:
    """From a pair's views and its HR image (sH, sW, C). The more of its views `lf` holds, the better."""
    if model.restorer is None:
        raise RigError(f"{model.network.name} was loaded with no restorer. Use warp or hlfssr, and leave `restore` on.")
    return restore_with(model.restorer.network, lf, hr)


def restore_with(network: Restorer, lf: LightField, hr: Array) -> Restoration:
    if not is_restorable(lf):
        raise RigError("only a rig's pair can be restored, from 3x3 of its views or more.")
    height, width = lf.views.shape[2:4]
    if hr.shape[:2] not in [(height * scale, width * scale) for scale in SCALES]:
        raise RigError(f"the HR image is {hr.shape[1]}x{hr.shape[0]}, which is not x2, x4 or x8 of {width}x{height}.")
    with suppress(torch.OutOfMemoryError):
        return _restored_on_its_device(network, lf, hr)
    return _restored_on_its_device(deepcopy(network).cpu(), lf, hr)  # a CPU takes only a second


def _restored_on_its_device(network: Restorer, lf: LightField, hr: Array) -> Restoration:
    return restored(Measurements.of(lf, hr, next(network.parameters()).device), network)


def as_model_takes_it(lf: LightField, hr: Array | Restoration | None, model: Model) -> Array | Restoration | None:
    """The HR image, restored if it is a pair's and the model wants that."""
    if hr is None or isinstance(hr, Restoration) or model.restorer is None or not is_restorable(lf):
        return hr
    return restore(lf, hr, model) if model.scale in SCALES else hr


def fallback_warnings(fallen_back: float) -> list[str]:
    if fallen_back <= USUAL_FALLBACK:
        return []
    return [
        f"{fallen_back:.0%} of the picture could not be restored, and is only as sharp as the views there. "
        "Something moved, is clipped or is seen through glass, or the focus has changed since the calibration."
    ]
