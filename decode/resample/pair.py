"""Turn a shot's views and its hr frame into an aligned pair on one brightness scale."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from lfrig.decode.depth.slopes import DenseViews
from lfrig.decode.errors import RigError
from lfrig.decode.lightfield import CLIPPED, INVALID, HrImage, LightField, Pair
from lfrig.decode.optics.calibration import Alignment, Calibration
from lfrig.decode.optics.geometry import moved_from_still
from lfrig.decode.optics.move import Move
from lfrig.decode.optics.stop import Stop
from lfrig.decode.provenance import Cameras, HrArm
from lfrig.decode.resample.hr import resample_hr
from lfrig.decode.sensor.frame import Frame
from lfrig.decode.support.arrays import Array

LEAST_AGREEMENT = 0.6
ALIASING_BLUR_PX, DETAIL_PX = 1.0, 6.0  # the arms are compared on detail between these sizes
LEAST_USABLE = 0.02  # of the picture
BRIGHT_QUANTILE = 0.6  # darker pixels feel the black level too much to give a gain
BLACK = 1e-3
NOISE = 0.01  # in the square root of the light


def decode_pair(
    dense: DenseViews, hr_signal: Frame, calibration: Calibration, arms: Move, views: int, scales: Sequence[int]
) -> Pair:
    """`arms` is the hr arm's move since the calibration. Raises RigError if the arms do not show the same scene."""
    alignment, camera, footprint = calibration.alignment, calibration.lf, calibration.hr_footprint
    assert alignment is not None
    samplings = {scale: calibration.hr_sampling(scale) for scale in scales}
    if arms.rms_px:
        samplings = {scale: sampling.after(footprint.sensor_move(arms)) for scale, sampling in samplings.items()}
    hr = {scale: resample_hr(hr_signal, sampling) for scale, sampling in samplings.items()}

    def at_view_size(image: Array) -> Array:
        return np.asarray(cv2.resize(image.astype(np.float32), footprint.size, interpolation=cv2.INTER_AREA))

    smallest = hr[min(scales)]
    usable = dense.lf.usable & (at_view_size(smallest.flags & (CLIPPED | INVALID)) == 0)
    seen_by_hr = at_view_size(smallest.pixels @ camera.green_from_output.astype(np.float32))
    # Flat calibration shots can leave the hr arm's aperture unknown, which must not cost a deep scene its pair.
    for stop in (alignment.hr_stop, Stop(), Stop(diameter=camera.pupil_steps)):
        gain, agreement = _match(dense.green.through(stop)[0, ..., 0], seen_by_hr, usable)
        if agreement >= LEAST_AGREEMENT:
            break
    else:
        raise RigError(
            f"the arms do not show the same picture (agreement {agreement:.2f}, under {LEAST_AGREEMENT}). "
            "Check that the two files belong together; if the rig was bumped, take new white and board shots."
        )

    lf_sensor_from_view = moved_from_still(dense.lattice) @ camera.sensor_from_view
    hr_sensor_from_view = footprint.after(arms).sensor_from_view
    intrinsics = calibration.intrinsics.values if calibration.intrinsics else None
    provenance = replace(
        dense.lf.provenance,
        cameras=Cameras(lf_sensor_from_view.tolist(), hr_sensor_from_view.tolist(), intrinsics),
        hr_arm=hr_arm_of(alignment, gain, agreement),
    )
    return Pair(
        replace(dense.lf.select(views), provenance=provenance),
        {scale: _finished(image, gain, dense.lf) for scale, image in hr.items()},
        np.abs(dense.disparity - alignment.hr_focus_disparity) * alignment.hr_aperture_steps,
    )


def hr_arm_of(alignment: Alignment, gain: float = 1.0, agreement: float = 1.0) -> HrArm:
    return HrArm(
        hr_aperture_steps=alignment.hr_aperture_steps,
        hr_gain=gain,
        agreement=agreement,
        hr_centre_steps=alignment.hr_centre_steps,
        hr_focus_disparity=alignment.hr_focus_disparity,
        hr_blur_px2=alignment.hr_blur_px2,
    )


def _finished(image: HrImage, gain: float, lf: LightField) -> HrImage:
    """On the views' brightness scale. Where the picture has drifted off the hr sensor, the central view fills in."""
    pixels = image.pixels * np.float32(gain)
    unseen = image.flags == INVALID
    if unseen.any():
        pixels[unseen] = cv2.resize(lf.centre, unseen.shape[::-1], interpolation=cv2.INTER_LINEAR)[unseen]
    return HrImage(pixels, image.flags)


def _match(lf: Array, hr: Array, usable: Array) -> tuple[float, float]:
    """The gain that brings hr to lf, and the correlation of their detail.

    The gain comes from the pictures: it then holds for any shutter or ISO, and for files with no EXIF.
    """
    lf, hr = (cv2.GaussianBlur(image, (0, 0), ALIASING_BLUR_PX) for image in (lf, hr))
    usable = cv2.erode(usable.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    if usable.mean() < LEAST_USABLE:
        raise RigError("nearly the whole picture is clipped. Shorten the shutter and shoot it again.")
    bright = usable & (lf >= np.quantile(lf[usable], BRIGHT_QUANTILE))
    if min(lf[bright].mean(), hr[bright].mean()) < BLACK:
        raise RigError("one arm's picture is black. Check the cap and the exposure, and shoot it again.")
    gain = float(np.median(lf[bright] / np.maximum(hr[bright], 1e-6)))

    def detail(image: Array) -> Array:
        root = np.sqrt(np.maximum(image, 0))
        return np.asarray((root - cv2.GaussianBlur(root, (0, 0), DETAIL_PX))[usable])

    in_lf, in_hr = detail(lf), detail(hr * gain)
    # The floor stands for noise: two pictures of a blank wall agree.
    floor = len(in_lf) * NOISE**2 * lf[usable].mean()
    agreement = float((2 * in_lf @ in_hr + floor) / (in_lf @ in_lf + in_hr @ in_hr + floor))
    return gain, agreement
