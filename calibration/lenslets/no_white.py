"""Decode a lenslet frame that has no white frame. Vignetting, dust and colour casts then stay in the views."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.spatial import cKDTree

from lfrig.calibration.lenslets.field import lit_grid
from lfrig.calibration.lenslets.lattice import find_lattice
from lfrig.calibration.lenslets.spectrum import NO_LATTICE, find_carriers
from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import LightField
from lfrig.decode.optics.geometry import Lattice
from lfrig.decode.optics.lenslet_camera import DIMMEST_VIEW, LensletCamera
from lfrig.decode.resample.views import decode_views
from lfrig.decode.sensor.frame import Dark, Frame, Response

CUTS = (0.35, 0.6, 0.85)  # as shares of the light around
WIDEST_DOUBT_PX = 0.3
DOUBT_PER_DISAGREEMENT = 1.5  # the two cuts share some of their error


def lattice_in_scene(frame: Frame) -> tuple[Lattice, float]:
    """The lattice, and how far its centres may be off in pixels. Raises RigError if that is too far.

    A scene lights each micro-image unevenly, which pulls its centre. The dark gaps between them stay put, so all else
    is cut off. Cuts at two levels are pulled by different amounts, and that shows what is left of the error.
    """
    # Evening out the colours would magnify the noise of those that a stained specimen lacks; only a mosaic needs it.
    grey = (frame.grey() if frame.step > 1 else frame.planes.mean(0)).astype(np.float32)
    carriers = find_carriers(grey, in_scene=True)
    if carriers is None:
        raise RigError(NO_LATTICE)
    pitch_px = float(np.linalg.norm(carriers.basis_px, axis=0).mean())
    light = np.maximum(grey - np.quantile(grey[::3, ::3], 0.01), 0)
    relative = light / (cv2.GaussianBlur(light, (0, 0), 0.6 * pitch_px) + 0.02 * light.mean())
    lattices = []
    for cut in CUTS:
        with suppress(RigError):  # the gaps may be brighter than a low cut
            lattices.append(find_lattice(Frame(np.minimum(relative, cut)[None], "Y"), in_scene=True))
    if len(lattices) < 2:
        raise RigError(NO_LATTICE)
    doubt_px, low = min(((_doubt_px(low, high), low) for low, high in pairwise(lattices)), key=lambda each: each[0])
    if doubt_px > WIDEST_DOUBT_PX:
        raise RigError(
            f"shows where its micro-images lie only to about {doubt_px:.1f} px, and {WIDEST_DOUBT_PX} is needed. "
            "Give a white frame with --white."
        )
    return low, doubt_px


def _doubt_px(first: Lattice, second: Lattice) -> float:
    distances_px = cKDTree(second.centres).query(first.centres)[0]
    shared_px = distances_px[distances_px < first.pitch_px / 2]
    return DOUBT_PER_DISAGREEMENT * float(np.sqrt(np.mean(shared_px**2))) if shared_px.size else first.pitch_px


def camera_without_white(frame: Frame, lattice: Lattice, dark: Dark | None) -> LensletCamera:
    even = Response(frame.pattern, frame.size, np.ones_like(frame.planes), dark)
    return LensletCamera(even, lattice, lit_grid(lattice), np.eye(frame.channels.max() + 1))


def decode_without_white(frame: Frame, camera: LensletCamera, views: int | None) -> LightField:
    """Each view's mean stands in for the white frame, so that the views at the pupil's edge are not dim."""
    lf = decode_views(frame, camera, views)
    means = lf.views.mean((2, 3, 4))
    brightness = means / max(means[len(means) // 2, len(means) // 2], 1e-9)
    valid = lf.valid_views & (brightness >= DIMMEST_VIEW)
    lf.views[valid] /= brightness[valid][:, None, None, None]
    assert lf.provenance.lenslets
    lenslets = replace(lf.provenance.lenslets, pupil_steps=float(2 * np.sqrt(valid.sum() / np.pi)))
    return replace(lf, valid_views=valid, provenance=replace(lf.provenance, lenslets=lenslets))
